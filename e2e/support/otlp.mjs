// A loopback collector for OTLP over HTTP, with as much protobuf as it takes to read spans.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { defer } from "./process.mjs";

const [VARINT, LENGTH_DELIMITED, FIXED_WIDTHS] = [0, 2, { 1: 8, 5: 4 }];

/** Every value of one field of a message: a number for a varint, and otherwise its bytes. */
function field(message, number) {
  const values = [];
  let at = 0;
  function varint() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = message.readUInt8(at++);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }
  const take = (length) => message.subarray(at, (at += length));
  while (at < message.length) {
    const tag = varint();
    const type = tag & 7;
    assert.ok(type === VARINT || type === LENGTH_DELIMITED || type in FIXED_WIDTHS, "This is not protobuf.");
    const value = type === VARINT ? varint() : take(FIXED_WIDTHS[type] ?? varint());
    if (tag >> 3 === number) values.push(value);
  }
  return values;
}

/** A KeyValue whose value is a string, a boolean or an integer. */
function attribute(pair) {
  const [[key], [value]] = [field(pair, 1), field(pair, 2)];
  const [[text], [flag], [integer]] = [1, 2, 3].map((number) => field(value, number));
  return [String(key), text?.toString() ?? integer ?? flag === 1];
}

const attributes = (message, number) => Object.fromEntries(field(message, number).map(attribute));

/** The spans of an ExportTraceServiceRequest, each as its name, its service and its attributes. */
function spansOf(request) {
  return field(request, 1).flatMap((ofResource) => {
    const service = attributes(field(ofResource, 1)[0], 1)["service.name"];
    const spans = field(ofResource, 2).flatMap((ofScope) => field(ofScope, 2));
    return spans.map((span) => ({ ...attributes(span, 9), name: String(field(span, 5)[0]), service }));
  });
}

export async function startCollector(t) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ path: request.url, type: request.headers["content-type"], body: await buffer(request) });
    response.writeHead(200, { "content-type": "application/x-protobuf" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(t, () => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests, spans: () => requests.flatMap(({ body }) => spansOf(body)) };
}
