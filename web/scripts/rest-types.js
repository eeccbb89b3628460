// Reads the server's OpenAPI document on standard input, and prints src/protocol/rest.ts: a line for each body.

import { json } from "node:stream/consumers";
import { compile } from "json-schema-to-typescript";

const { paths, components } = await json(process.stdin);

/** Titles would become an alias for each field, and the rest would become comments. */
function bare({ title, description, minItems, maxItems, ...schema }) {
  const { properties, items, additionalProperties, anyOf } = schema;
  if (properties) schema.properties = mapValues(properties, bare);
  if (items) schema.items = bare(items);
  if (typeof additionalProperties === "object") schema.additionalProperties = bare(additionalProperties);
  if (anyOf) schema.anyOf = anyOf.map(bare);
  return schema;
}

function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));
}

// A route's own body is described in place, and not among the components.
const bodies = Object.values(paths)
  .flatMap(Object.values)
  .flatMap(({ requestBody }) => requestBody?.content["application/json"]?.schema ?? [])
  .map((schema) => [schema.title, schema]);
const schemas = mapValues({ ...components.schemas, ...Object.fromEntries(bodies) }, bare);
const anyOf = Object.keys(schemas).map((name) => ({ $ref: `#/components/schemas/${name}` }));

const options = { bannerComment: "", additionalProperties: false };
const source = await compile({ anyOf, components: { schemas } }, "Any", options);
const [, , ...declarations] = source.split(/^export /m); // without `Any`, which only makes it visit them all

console.log("// Generated from the server's OpenAPI document by scripts/rest-types. Do not edit.\n");
for (const each of declarations.sort()) console.log(`export ${each.replace(/\s+/g, " ").trim()}`);
