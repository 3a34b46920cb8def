// A real OpenID Connect provider on loopback, behind a proxy that notes what is sent to it.

import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { defer, freePort, ROOT, start } from "./process.mjs";

const PROGRAM = join(ROOT, "target/python/oidc/bin/oidc-provider-mock");

export async function startProvider(t) {
  const port = await freePort();
  const provider = start(t, PROGRAM, ["--host", "127.0.0.1", "--port", String(port), "--require-nonce", "true"]);
  const discovery = `http://127.0.0.1:${port}/.well-known/openid-configuration`;
  await provider.waitFor("the identity provider", async () => (await fetch(discovery)).ok);

  // The provider names itself after the Host header, so everyone comes back through the proxy.
  const requests = [];
  const proxy = createServer(async (request, response) => {
    const { method, url: path, headers } = request;
    const body = await text(request);
    const { pathname, searchParams } = new URL(path, issuer);
    requests.push({ pathname, ...Object.fromEntries([...searchParams, ...new URLSearchParams(body)]) });
    const relay = (answer) => {
      // Its pages would otherwise fetch a stylesheet from the internet.
      response.setHeader("content-security-policy", "default-src 'self'");
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    };
    forward({ host: "127.0.0.1", port, method, path, headers }, relay).on("error", () => response.destroy()).end(body);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  defer(t, () => proxy.close().closeAllConnections());
  const issuer = `http://127.0.0.1:${proxy.address().port}`;

  return {
    issuer,
    /** The parameters of the latest request to this path. */
    lastSent: (path) => requests.findLast(({ pathname }) => pathname === path),
    setClaims: (subject, claims) =>
      fetch(`${issuer}/users/${subject}`, {
        method: "PUT",
        headers: { "content-type": "application/json" },
        body: JSON.stringify(claims),
      }),
  };
}
