// Loopback stand-ins for whatever Countersign sends to: HTTP endpoints and a mail server.

import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer as createTcpServer } from "node:net";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { defer, until } from "./process.mjs";

async function listen(t, server, port = 0) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(port, "127.0.0.1"), "listening");
  const stop = () => {
    for (const socket of sockets) socket.destroy();
    return new Promise((resolve) => server.close(resolve));
  };
  defer(t, stop);
  return { host: `127.0.0.1:${server.address().port}`, stop };
}

/** What has arrived. `about` and `next` choose by a piece of the body. */
function inbox() {
  const all = [];
  const about = (...words) => all.filter(({ body }) => words.every((word) => body.includes(word)));
  return { all, about, next: (...words) => until(`a message with ${words.join(" and ")}`, () => about(...words)[0]) };
}

/** Records every request. Set `answer` to a function that gives `{ status, headers, body }`; the default is 200. */
export async function startReceiver(t, port) {
  const receiver = { ...inbox(), answer: () => ({}) };
  const server = createHttpServer(async (request, response) => {
    const received = { method: request.method, url: request.url, headers: request.headers, body: await text(request) };
    const { status = 200, headers, body } = receiver.answer(received);
    receiver.all.push({ ...received, status, json: received.body ? JSON.parse(received.body) : undefined });
    response.writeHead(status, headers).end(body);
  });
  const { host, stop } = await listen(t, server, port);
  return Object.assign(receiver, { url: `http://${host}`, stop });
}

/** The `webhook-signature` that the Standard Webhooks specification asks for. */
export function signatureOf({ headers, body }, secret) {
  const mac = createHmac("sha256", Buffer.from(secret.replace("whsec_", ""), "base64"));
  return `v1,${mac.update(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`).digest("base64")}`;
}

/** Takes mail over plain SMTP. Each message has its `recipients`, decoded `headers` as pairs, and `body`. */
export async function startMailServer(t) {
  const mail = inbox();
  const server = createTcpServer((socket) => {
    const say = (line) => socket.write(`${line}\r\n`);
    let recipients = [];
    let data = null;
    say("220 localhost");
    const lines = createInterface({ input: socket, crlfDelay: Infinity }).on("error", () => {});
    lines.on("line", (line) => {
      if (data && line !== ".") return data.push(line.replace(/^\./, ""));
      if (data) {
        mail.all.push({ recipients, ...readMessage(data) });
        [recipients, data] = [[], null];
      }
      if (line.startsWith("RCPT")) recipients.push(line.match(/<(.*)>/)[1]);
      if (line === "DATA") data = [];
      say({ DATA: "354 go on", QUIT: "221 bye" }[line] ?? "250 ok");
    });
  });
  return { ...mail, url: `smtp://${(await listen(t, server)).host}` };
}

function readMessage(lines) {
  const blank = lines.indexOf("");
  const unfolded = lines.slice(0, blank).join("\n").replace(/\n(?=[ \t])/g, "");
  const headers = unfolded.split("\n").map((line) => line.match(/^([^:]*): ?(.*)$/).slice(1).map(decodeWords));
  const encoding = Object.fromEntries(headers)["Content-Transfer-Encoding"];
  return { headers, body: decodeBody(lines.slice(blank + 1).join("\n"), encoding) };
}

/** RFC 2047, as a mail program reads it. */
function decodeWords(value) {
  const joined = value.replace(/(?<=\?=)\s+(?==\?)/g, "");
  return joined.replace(/=\?utf-8\?b\?([^?]*)\?=/gi, (_, word) => Buffer.from(word, "base64").toString());
}

function decodeBody(body, encoding) {
  if (encoding === "base64") return Buffer.from(body, "base64").toString();
  if (encoding !== "quoted-printable") return body;
  return decodeURIComponent(body.replaceAll("=\n", "").replaceAll("%", "%25").replaceAll("=", "%"));
}
