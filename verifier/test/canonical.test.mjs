// Canonical JSON and base64url each give a value exactly one spelling.

import assert from "node:assert/strict";
import test from "node:test";
import canonicalize from "canonicalize";
import { isBase64url } from "../lib/bytes.mjs";
import { canonicalText, parseCanonical } from "../lib/canonical.mjs";
import { count, record } from "../lib/shape.mjs";

const parse = (text) => parseCanonical(Buffer.from(text), "the text");

test("members sort by UTF-16 code units, not by number or code point", () => {
  assert.equal(canonicalText({ "\uFB33": 1, "😀": 2, 10: 3, 9: 4, a: 5 }), '{"10":3,"9":4,"a":5,"😀":2,"\uFB33":1}');
});

test("the writer agrees with the canonicalize package, and the reader accepts its output", () => {
  const firstCharacters = String.fromCharCode(...Array(0x300).keys());
  const values = [
    [null, true, false, 0, -1, 9007199254740991, -9007199254740991, "", [], {}],
    { b: [{ z: null, y: "\u2028\uFEFF😀" }], a: { "": 1, "\r": 2, "€": 3, "ö": 4, 1: 5 } },
    { [firstCharacters]: firstCharacters },
    '\\"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[',
  ];
  for (const value of values) {
    assert.equal(canonicalText(value), canonicalize(value));
    assert.deepEqual(parse(canonicalize(value)), value);
  }
});

for (const [what, text] of Object.entries({
  "white space": '{"a": 1}',
  "a trailing line feed": "{}\n",
  "unsorted members": '{"b":1,"a":2}',
  "a duplicate member": '{"a":1,"a":1}',
  "a needless escape": '"\\u0061"',
  "an upper-case escape": '"\\u001F"',
  "a lone surrogate": '"\\ud800"',
  "a lone surrogate in a name": '{"\\udc00":1}',
  "a byte order mark": "\uFEFF{}",
  "invalid UTF-8": [0x22, 0xc0, 0xaf, 0x22],
  "negative zero": "-0",
  "a fraction": "0.5",
  "an exponent": "1e3",
  "an integer past 2^53 - 1": "9007199254740992",
  "no text": "",
})) {
  test(`JSON with ${what} is malformed`, () => assert.throws(() => parse(text), { code: "E_MALFORMED" }));
}

test("nesting stays under 32 levels", () => {
  const nested = (levels) => "[".repeat(levels) + "]".repeat(levels);
  assert.doesNotThrow(() => parse(nested(31)));
  assert.throws(() => parse(nested(32)), { code: "E_MALFORMED" });
  assert.throws(() => parse(nested(200_000)), { code: "E_MALFORMED" });
});

test("a document of over a million values is refused before it is parsed", () => {
  assert.throws(() => parse(`[${"{},".repeat(600_000)}{}]`), { code: "E_TOO_LARGE" });
});

test("__proto__ is an ordinary member, and a closed object refuses it", () => {
  assert.deepEqual(Object.keys(parse('{"__proto__":{"a":1}}')), ["__proto__"]);
  for (const text of ['{"__proto__":{"a":1}}', '{"__proto__":null,"a":1}', '{"a":1,"constructor":1}']) {
    assert.throws(() => record({ a: count })(parse(text), "value"), { code: "E_MALFORMED" });
  }
});

test("base64url has no padding, stray bits or foreign characters", () => {
  const texts = ["", "AQ", "AAE", "-_-_", "A", "AR", "AAF", "AQ==", "+/+/", "AAA\n"];
  assert.deepEqual(texts.filter(isBase64url), ["", "AQ", "AAE", "-_-_"]);
});
