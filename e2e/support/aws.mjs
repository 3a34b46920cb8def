// A KMS emulator and an S3 server on loopback, each behind a proxy that can be switched off.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { defer, freePort, ROOT, scratch, start } from "./process.mjs";

const REGION = "us-east-1";

/** The environment that the settings below read their secret from. */
export const CREDENTIALS = { TEST_SECRET_ACCESS_KEY: "test" };

/** Neither server checks signatures, but both read the service and the region from this header. */
const authorization = (service) =>
  `AWS4-HMAC-SHA256 Credential=test/20260101/${REGION}/${service}/aws4_request, SignedHeaders=host, Signature=0`;

/** Gives a server nothing of the developer's own set-up. */
async function isolated(t) {
  const home = await scratch(t);
  return {
    PATH: process.env.PATH,
    HOME: home,
    TMPDIR: home,
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
    AWS_EC2_METADATA_DISABLED: "true",
  };
}

/** While it is off, it hangs up on everyone. `sent` gives all that clients have sent through it. */
async function startProxy(t, port) {
  const clients = new Set();
  let [isOn, sent] = [true, ""];
  const proxy = createServer((client) => {
    if (!isOn) return client.destroy();
    const upstream = connect(port, "127.0.0.1");
    clients.add(client);
    client.on("data", (chunk) => (sent += chunk.toString("latin1")));
    client.on("error", () => {}).on("close", () => upstream.destroy());
    upstream.on("error", () => client.destroy());
    client.pipe(upstream).pipe(client);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const switchOff = () => {
    isOn = false;
    for (const client of clients) client.destroy();
  };
  defer(t, () => {
    switchOff();
    proxy.close();
  });

  /** The lines of Countersign's settings file that reach this key or bucket through the proxy. */
  const settings = (table, name) => `[${table}]
name = "${name}"
region = "${REGION}"
endpoint = "http://127.0.0.1:${proxy.address().port}"
access_key_id = "test"
secret_access_key = { env = "TEST_SECRET_ACCESS_KEY" }
`;
  return { settings, switchOff, switchOn: () => (isOn = true), sent: () => sent };
}

export async function startKms(t) {
  const [port, env] = [await freePort(), await isolated(t)];
  const server = start(t, join(ROOT, "target/python/kms/bin/ministack"), [], {
    env: {
      ...env,
      BIND_HOST: "127.0.0.1",
      GATEWAY_PORT: String(port),
      // It would otherwise open two more ports, and tidy up containers that are not its own.
      SFTP_ENABLED: "0",
      IOT_MTLS_ENABLED: "0",
      DOCKER_HOST: `unix://${env.HOME}/missing.sock`,
    },
  });

  async function call(action, input = {}) {
    const headers = {
      authorization: authorization("kms"),
      "content-type": "application/x-amz-json-1.1",
      "x-amz-target": `TrentService.${action}`,
    };
    const response = await fetch(`http://127.0.0.1:${port}`, { method: "POST", headers, body: JSON.stringify(input) });
    assert.equal(response.status, 200, await response.clone().text());
    return response.json();
  }
  await server.waitFor("the KMS emulator", () => call("ListKeys"));

  /** Gives the new key's id, and its public half as a JWK spells it. */
  async function createKey() {
    const { KeyMetadata } = await call("CreateKey", { KeySpec: "ECC_NIST_EDWARDS25519", KeyUsage: "SIGN_VERIFY" });
    const { PublicKey } = await call("GetPublicKey", { KeyId: KeyMetadata.KeyId });
    return { id: KeyMetadata.KeyId, x: Buffer.from(PublicKey, "base64").subarray(-32).toString("base64url") };
  }
  return { ...(await startProxy(t, port)), createKey };
}

export async function startS3(t) {
  const port = await freePort();
  const program = join(ROOT, "target/python/s3/bin/moto_server");
  const server = start(t, program, ["--host", "127.0.0.1", "--port", String(port)], { env: await isolated(t) });

  /** Goes past the proxy, so it works during an outage. */
  const send = (method, path, { headers, body } = {}) =>
    fetch(`http://127.0.0.1:${port}/${path}`, {
      method,
      headers: { authorization: authorization("s3"), "content-type": "application/octet-stream", ...headers },
      body,
    });
  async function put(path, init) {
    const response = await send("PUT", path, init);
    assert.equal(response.status, 200, await response.text());
  }
  await server.waitFor("the S3 server", async () => (await send("GET", "")).ok);

  /** Every version of every object, sorted by key, with its bytes and headers. */
  async function versions(bucket) {
    const listing = await (await send("GET", `${bucket}?versions`)).text();
    const read = async ([, entry]) => {
      const [key, id] = ["Key", "VersionId"].map((tag) => entry.match(`<${tag}>(.*?)</${tag}>`)[1]);
      const response = await send("GET", `${bucket}/${key}?versionId=${id}`);
      return { key, id, headers: response.headers, bytes: Buffer.from(await response.arrayBuffer()) };
    };
    const found = await Promise.all([...listing.matchAll(/<Version>(.*?)<\/Version>/gs)].map(read));
    return found.sort((a, b) => a.key.localeCompare(b.key));
  }
  return { ...(await startProxy(t, port)), send, put, versions };
}
