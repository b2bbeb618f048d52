// Pages through a list with a client whose types are generated from the gateway's OpenAPI document, into ./api.ts.

import createClient from "openapi-fetch";
import type { paths } from "./api.js";

const [baseUrl, key] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl, headers: { "X-API-Key": key } });

const titles: (string | undefined)[] = [];
let cursor: string | undefined;
do {
  const { data, error } = await client.GET("/books", { params: { query: { limit: 10, sort: "-pages", cursor } } });
  if (!data) throw new Error(JSON.stringify(error));
  titles.push(...data.items.map((book) => book.title));
  cursor = data.next ?? undefined;
} while (cursor);
console.log(JSON.stringify(titles));

/** This is never called. It compiles only while the generated types are exact enough to refuse these mistakes. */
export async function mistakes(): Promise<void> {
  // @ts-expect-error: `sort` takes only the values of its `map`.
  await client.GET("/books", { params: { query: { sort: "PAGES_DESC" } } });
  const { data } = await client.GET("/books");
  // @ts-expect-error: a book has no such field.
  console.log(data?.items[0].author);
}
