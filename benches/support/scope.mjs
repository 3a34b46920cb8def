/** Takes a test's place for the end-to-end helpers: what they start within it is stopped when it closes. */
export class Scope {
  /** @type {(() => unknown)[]} */
  #cleanups = [];
  /** @type {Promise<void> | undefined} */
  #closing;

  /** @param {() => unknown} cleanup */
  after(cleanup) {
    this.#cleanups.unshift(cleanup);
  }

  /** One that closes with this one at the latest. */
  inner() {
    const scope = new Scope();
    this.after(() => scope.close());
    return scope;
  }

  close() {
    const cleanUp = async () => {
      for (const cleanup of this.#cleanups) await cleanup();
    };
    return (this.#closing ??= cleanUp());
  }
}
