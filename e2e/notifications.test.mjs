// What Countersign sends out, as its receivers see it: notices, queries and the requests of actions.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import test from "node:test";
import { startPrometheus, startRoom } from "./support/monitoring.mjs";
import { freePort, until } from "./support/process.mjs";
import { signatureOf, startMailServer, startReceiver } from "./support/receivers.mjs";

const WEBHOOK_SECRET = `whsec_${randomBytes(32).toString("base64")}`;
const SERVICES = { checkout: { owners: ["payments"] }, search: { owners: ["discovery"] } };
const STEPS = { steps: "Drain the node." };

async function startChannels(t) {
  const [slack, pager, fallback] = [await startReceiver(t), await startReceiver(t), await startReceiver(t)];
  const mail = await startMailServer(t);
  // These tests open many incidents on two services, and each needs notices of its own.
  // A first look that ends before a notice is sent would add its suspect to the text.
  const settings = `
    first_look = false
    groups.within = "0s"
    flood.openings = 1000
    [notify.chat]
    to.slack = { url = { env = "SLACK_URL" } }
    owners = ["payments"]
    [notify.pager]
    to.pagerduty = { routing_key = { env = "ROUTING_KEY" }, url = "${pager.url}/v2/enqueue" }
    owners = ["payments"]
    [notify.mail]
    to.email = { smtp_url = { env = "SMTP_URL" }, from = "countersign@example.com", to = ["payments@example.com"] }
    owners = ["payments"]
    [notify.fallback]
    to.webhook = { url = "${fallback.url}/notices", secret = { env = "WEBHOOK_SECRET" } }`;
  const env = { SLACK_URL: `${slack.url}/secret-path`, ROUTING_KEY: "routing-key", SMTP_URL: mail.url, WEBHOOK_SECRET };
  const room = await startRoom(t, { settings, env });
  await room.apply({ services: SERVICES });
  return { room, slack, pager, mail, fallback };
}

test("notices", async (t) => {
  const { room, slack, pager, mail, fallback } = await startChannels(t);
  const { operator } = room;
  const deliveries = (words) =>
    until(words, () => operator.get("/deliveries").then((page) => page.includes(words) && page));

  await t.test("go to the channels of the service's owner, and otherwise to the fallback", async () => {
    const owned = await room.raise({ alertname: "Owned", service: "checkout" });
    const other = await room.raise({ alertname: "OtherOwner", service: "search" });
    const unlisted = await room.raise({ alertname: "Unlisted", service: "ledger" });
    assert.equal((await slack.next(owned)).json.text, `Incident opened: checkout: Owned\nOwned, severity critical.\n${room.url}/incidents/${owned}`);
    assert.deepEqual((await mail.next(owned)).recipients, ["payments@example.com"]);
    const { routing_key, event_action, dedup_key, payload } = (await pager.next(owned)).json;
    assert.deepEqual(
      [routing_key, event_action, dedup_key, payload.component, payload.severity],
      ["routing-key", "trigger", owned, "checkout", "critical"],
    );
    await Promise.all([fallback.next(other), fallback.next(unlisted)]);
    assert.deepEqual(fallback.about(owned), []);
    assert.deepEqual([slack, pager, mail].flatMap(({ about }) => [...about(other), ...about(unlisted)]), []);
  });

  await t.test("to a webhook are signed as Standard Webhooks", async () => {
    const incident = await room.raise({ alertname: "Signed", service: "search" });
    const request = await fallback.next(incident);
    assert.equal(request.headers["webhook-signature"], signatureOf(request, WEBHOOK_SECRET));
    assert.deepEqual(request.json, {
      type: "countersign.opened",
      data: {
        occasion: "opened",
        audience: "internal",
        incident,
        service: "search",
        severity: "critical",
        headline: "Incident opened: search: Signed",
        detail: "Signed, severity critical.",
        link: `${room.url}/incidents/${incident}`,
      },
    });
  });

  await t.test("tell of only critical openings, but of every approval, with a link straight to it", async () => {
    const id = await room.raise({ alertname: "Mild", service: "checkout", severity: "error" });
    await room.propose(id, "manual_steps", STEPS);
    const link = `${room.url}/incidents/${id}#now`;
    assert.equal((await slack.next(id, "Approval wanted")).json.blocks[2].text.text, `<${link}|Decide in Countersign>`);
    assert.equal((await pager.next(id, "Approval wanted")).json.client_url, link);
    assert.ok((await mail.next(id, "Approval wanted")).body.includes(link));
    assert.match(await operator.get(link), /id="now"[^]*>Approve</);
    assert.deepEqual([slack, pager, mail].map(({ about }) => about(id).length), [1, 1, 1]);
  });

  await t.test("resolve the page when the incident is closed", async () => {
    const id = await room.raise({ alertname: "Closed", service: "checkout" });
    await pager.next(id, "trigger");
    assert.equal((await operator.command(id, "close", { reason: "A false alarm." })).status, 200);
    assert.equal((await pager.next(id, "resolve")).json.dedup_key, id);
  });

  await t.test("announce an incident when it becomes critical", async () => {
    const id = await room.raise({ alertname: "Worsening", service: "search", severity: "warning" });
    await room.raise({ alertname: "Worsening", service: "search", severity: "critical" });
    assert.equal((await fallback.next(id)).json.data.detail, "Worsening, severity critical.");
  });

  await t.test("never open a page after its all-clear", async () => {
    pager.answer = () => ({ status: 429, headers: { "retry-after": "3000" } });
    const id = await room.raise({ alertname: "Overtaken", service: "checkout" });
    const retry = (await deliveries("It answered 429")).match(/\/deliveries\/\d+\/retry/)[0];
    pager.answer = () => ({});
    await operator.command(id, "close", { reason: "A false alarm." });
    assert.equal((await operator.post(retry)).status, 409);
    assert.equal((await operator.post(retry.replace("retry", "dismiss"))).status, 200);
    await deliveries("Everything has got through.");
    assert.deepEqual(pager.about(id, "trigger").map(({ status }) => status), [429]);
  });

  await t.test("keep an alert's markup, line breaks and NUL as text", async () => {
    const summary = '<!channel> <b>"down"</b> & \0out\r\nBcc: all@example.com =?utf-8?b?aGk=?=';
    const id = await room.raise({ alertname: "<@U1>", service: "checkout" }, summary);

    const { text, mrkdwn, blocks } = (await slack.next(id)).json;
    const escaped = '&lt;!channel&gt; &lt;b&gt;"down"&lt;/b&gt; &amp; \ufffdout Bcc: all@example.com =?utf-8?b?aGk=?=';
    const whole = `Incident opened: checkout: ${escaped}\n&lt;@U1&gt;, severity critical.\n${room.url}/incidents/${id}`;
    assert.deepEqual([text, mrkdwn], [whole.replaceAll("@", "@\u200b"), false]);
    assert.deepEqual(blocks.slice(0, 2).map((block) => [block.text.type, block.text.text]), [
      ["plain_text", `Incident opened: checkout: ${escaped}`],
      ["plain_text", "&lt;@U1&gt;, severity critical."],
    ]);

    const { recipients, headers } = await mail.next(id);
    assert.deepEqual(recipients, ["payments@example.com"]);
    assert.deepEqual(headers.filter(([name]) => ["Subject", "Bcc"].includes(name)), [
      [
        "Subject",
        'Incident opened: checkout: <!channel> <b>"down"</b> & \ufffdout Bcc: all@example.com = ?utf-8?b?aGk= ?=',
      ],
    ]);

    for (const path of ["/incidents", `/incidents/${id}`]) {
      assert.doesNotMatch(await operator.get(path), /<!channel>|<b>"down"|<@U1>/);
    }
  });

  await t.test("back off after a failure, and keep their id", async () => {
    fallback.answer = () => ({ status: fallback.about("Shaky").length < 2 ? 503 : 200 });
    const id = await room.raise({ alertname: "Shaky", service: "search" });
    const tries = await until("a third try", () => fallback.about(id).length === 3 && fallback.about(id));
    assert.deepEqual(tries.map(({ status }) => status), [503, 503, 200]);
    assert.equal(new Set(tries.map(({ headers }) => headers["webhook-id"])).size, 1);
    // The two waits are at least 0.75 and 1.5 seconds, and a busy machine only makes them longer.
    assert.ok(tries[2].headers["webhook-timestamp"] - tries[0].headers["webhook-timestamp"] >= 2);
    await deliveries("Everything has got through.");
  });

  await t.test("that are refused are given up, shown without the secret URL, and can be sent again", async () => {
    slack.answer = () => ({ status: 404 });
    const id = await room.raise({ alertname: "Refused", service: "checkout" });
    const page = await deliveries("Given up");
    assert.match(page, /To chat: Incident opened: checkout: Refused[^]*It answered 404 Not Found\./);
    assert.doesNotMatch(page + room.server.output(), /secret-path/);

    slack.answer = () => ({});
    assert.equal((await operator.post(page.match(/\/deliveries\/\d+\/retry/)[0])).status, 200);
    await until("a second try", () => slack.about(id).length > 1);
    await deliveries("Everything has got through.");
    assert.deepEqual(slack.about(id).map(({ status }) => status), [404, 200]);
  });

  await t.test("wait as long as Retry-After asks, and hold up no other channel", async () => {
    slack.answer = () => ({ status: 429, headers: { "retry-after": "3000" } });
    const before = Date.now();
    const id = await room.raise({ alertname: "Throttled", service: "checkout" });
    const nextTry = (await deliveries("It answered 429")).match(/Next try <time datetime="([^"]+)"/)[1];
    assert.ok(Date.parse(nextTry) >= before + 2_999_000, nextTry);
    await Promise.all([pager.next(id), mail.next(id)]);
    assert.equal(slack.about(id).length, 1);
  });
});

const AWKWARD = 'a"} or vector(0) #\\\n<!channel>/../?x=1&{{service}}@é';
const [TOKEN, API_KEY] = [randomBytes(16).toString("hex"), randomBytes(16).toString("hex")];

function awkwardCatalog(target) {
  const action = (request) => ({
    description: "An action.",
    targets: ["search"],
    risk: "low",
    request: { method: "POST", url: target.url, ...request },
  });
  // With no offset, only a sample from after the action counts, and a busy Prometheus may not have recorded one yet.
  const check = (alert, query) => ({ alerts: [alert], query: `${query} offset 1s`, below: 1 });
  const checks = {
    scope: check("Awkward", "depth{{{scope}}}"),
    label: check("Awkward", 'depth{env="{{scope.env}}"}'),
    pattern: check("Awkward", 'depth{env=~"{{scope.env}}"}'),
    nul: check("Nul", "depth{{{scope}}}"),
    unscoped: check("Unscoped", 'depth{{{scope}},env="plain"}'),
  };
  return {
    services: { search: { recovery: { settle: "1s", window: "1s", step: "1s" }, checks } },
    actions: {
      everywhere: action({
        url: `${target.url}/envs/{{scope.env}}?env={{scope.env}}`,
        headers: { "x-env": "{{scope.env}}" },
        body: { env: "{{scope.env}}", note: "in {{scope.env}}" },
      }),
      plain: action({}),
      with_secrets: action({ bearer_token: { env: "TOKEN" }, secret_headers: { "x-api-key": { env: "API_KEY" } } }),
    },
  };
}

test("queries and actions", async (t) => {
  const port = await freePort();
  const depth = (env, value) => ({ record: "depth", expr: `vector(${value})`, labels: { env } });
  const rules = [depth(AWKWARD, 7), depth("plain", 3), depth("a\ufffdb", 5)];
  const prometheus = await startPrometheus(t, { port, rules });
  const settings = `[prometheus]\nurl = "http://127.0.0.1:${port}"`;
  const room = await startRoom(t, { settings, env: { TOKEN, API_KEY } });
  const target = await startReceiver(t);
  await room.apply(awkwardCatalog(target));
  await prometheus.has("count(depth) == 3");

  const raise = (alertname, env) => room.raise({ alertname, service: "search", env });
  async function readings(id) {
    assert.equal((await room.outcome(id)).state, "POSTCHECK_READY");
    const { attempts } = await room.agent.call(id, "inspect_incident", { section: "attempts" });
    return Object.fromEntries(attempts[0].readings.map(({ check, after }) => [check, after]));
  }

  const awkward = await raise("Awkward", AWKWARD);
  await room.act(awkward, "everywhere");

  await t.test("a scope label stays one value in the URL, a header and the JSON body", async () => {
    const { url, headers, json } = await target.next("channel");
    const encoded =
      "a%22%7D%20or%20vector%280%29%20%23%5C%0A%3C%21channel%3E%2F..%2F%3Fx%3D1%26%7B%7Bservice%7D%7D%40%C3%A9";
    assert.equal(url, `/envs/${encoded}?env=${encoded}`);
    assert.equal(headers.host, new URL(target.url).host);
    assert.equal(headers["x-env"], 'a"} or vector(0) #\\%0A<!channel>/../?x=1&{{service}}@%C3%A9');
    assert.deepEqual(json, { env: AWKWARD, note: `in ${AWKWARD}` });
  });

  await t.test("a scope label selects its own series in real PromQL", async () => {
    assert.deepEqual(await readings(awkward), { label: "7", pattern: "7", scope: "7" });
  });

  await t.test("NUL in a scope label breaks neither the request nor the query", async () => {
    const id = await raise("Nul", "a\0b");
    await room.act(id, "everywhere");
    assert.equal((await target.next("a\ufffdb")).url, "/envs/a%EF%BF%BDb?env=a%EF%BF%BDb");
    assert.deepEqual(await readings(id), { nul: "5" });
  });

  await t.test("an empty scope leaves a query valid", async () => {
    const id = await raise("Unscoped");
    await room.act(id, "plain");
    assert.deepEqual(await readings(id), { unscoped: "3" });
  });

  await t.test("a label of dots cannot climb the URL's path", async () => {
    const { error } = await room.propose(await raise("Dots", ".."), "everywhere");
    assert.equal(error.message, "everywhere cannot be used here: scope.env cannot be only dots in a URL.");
  });

  await t.test("a redirect is not followed", async () => {
    const elsewhere = await startReceiver(t);
    target.answer = () => ({ status: 307, headers: { location: elsewhere.url } });
    const id = await raise("Redirected");
    await room.act(id, "with_secrets");
    assert.equal((await room.outcome(id)).state, "EXECUTION_UNKNOWN");
    assert.deepEqual([target.about(id).length, elsewhere.all.length], [1, 0]);
    await room.operator.command(id, "abandon", { reason: "It was only redirected." });
  });

  await t.test("a secret reaches the target and no page, log or receipt, even if the target repeats it", async () => {
    target.answer = ({ headers }) => ({ status: 403, body: `No: ${headers.authorization}, ${headers["x-api-key"]}` });
    const id = await raise("Secret");
    await room.act(id, "with_secrets");
    assert.equal((await room.outcome(id)).state, "INVESTIGATING");
    const { headers } = await target.next(id);
    assert.deepEqual([headers.authorization, headers["x-api-key"]], [`Bearer ${TOKEN}`, API_KEY]);

    await room.operator.command(id, "close", { reason: "Done." });
    const receipt = await until("the receipt", async () => {
      const response = await room.operator.send(`/api/v1/incidents/${id}/receipt.zip`);
      return response.status === 200 && response.text();
    });
    const page = await room.operator.get(`/incidents/${id}`);
    // A receipt's ZIP is not compressed, so its text can be searched as it is.
    for (const shown of [receipt, page]) assert.match(shown, /No: Bearer ‹secret›, ‹secret›/);
    const told = JSON.stringify(await room.agent.call(id, "inspect_incident", { section: "attempts" }));
    assert.doesNotMatch([receipt, page, told, room.server.output()].join(), new RegExp(`${TOKEN}|${API_KEY}`));
  });
});
