// Keeps the browser's tool list equal to what the server offers.
//
// The list is a courtesy to the agent: the server checks every call itself. What matters here is
// that a tool which withdraws itself still gets its result out, and that the list changes no more
// often than it must, because some browsers give up on a page that keeps changing it.

/**
 * @typedef {{ name: string, description: string, inputSchema: object, annotations: object }} Definition
 * @typedef {{ signal?: AbortSignal }} Options
 * @typedef {{ registerTool(tool: Definition & { execute: Function }, options: Options): unknown }} ModelContext
 * @typedef {(name: string, input: object, signal?: AbortSignal) => Promise<import("./http.js").Reply>} Call
 */

/** Undefined in a browser without WebMCP. */
export const modelContext = /** @type {{ modelContext?: ModelContext }} */ (document).modelContext;

export class Tools {
  /** @type {Map<string, { withdraw: AbortController, calls: number }>} */
  #registered = new Map();
  /** @type {string[]} */
  #offered = [];
  #context;
  #definitions;
  #call;
  #onChange;

  /**
   * @param {ModelContext} context
   * @param {Definition[]} definitions
   * @param {Call} call
   * @param {(names: string[]) => void} [onChange]
   */
  constructor(context, definitions, call, onChange = () => {}) {
    this.#context = context;
    this.#definitions = definitions;
    this.#call = call;
    this.#onChange = onChange;
  }

  /** @param {string[]} names */
  offer(names) {
    this.#offered = names;
    this.#reconcile();
  }

  /** Applies only real differences, all in one task. */
  #reconcile() {
    const before = [...this.#registered.keys()].join();
    const leaving = [...this.#registered].filter(([name]) => !this.#offered.includes(name));
    // A busy tool holds back the whole change until its call ends, or one handover would count as two.
    if (leaving.some(([, { calls }]) => calls > 0)) return;
    for (const [name, { withdraw }] of leaving) {
      withdraw.abort();
      this.#registered.delete(name);
    }
    for (const definition of this.#definitions) {
      if (this.#offered.includes(definition.name) && !this.#registered.has(definition.name)) this.#register(definition);
    }
    const names = [...this.#registered.keys()];
    if (names.join() !== before) this.#onChange(names);
  }

  /** @param {Definition} definition */
  async #register(definition) {
    const entry = { withdraw: new AbortController(), calls: 0 };
    this.#registered.set(definition.name, entry);

    /**
     * @param {object | undefined} input
     * @param {Options} [options]
     */
    const execute = async (input, options) => {
      entry.calls += 1;
      const reply = await this.#call(definition.name, input ?? {}, options?.signal);
      // Withdrawn any sooner than the next task, it would lose this result in some browsers.
      setTimeout(() => {
        entry.calls -= 1;
        this.#reconcile();
      });
      // A refusal is returned, not thrown: most callers never see a thrown error's message.
      return { content: [{ type: "text", text: JSON.stringify(reply) }], ...(reply.error && { isError: true }) };
    };
    try {
      await this.#context.registerTool({ ...definition, execute }, { signal: entry.withdraw.signal });
    } catch (error) {
      if (entry.withdraw.signal.aborted) return;
      this.#registered.delete(definition.name);
      console.warn(`${definition.name} could not be registered`, error);
    }
  }
}
