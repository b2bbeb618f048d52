// PostGraphile over books.sql. By default an error is only a message. The arguments are its `extendedErrors`, such as
// `errcode`.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import pg from "pg";
import { postgraphile } from "postgraphile";

/** @import { AddressInfo } from "node:net" */

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
await pool.query(await readFile(new URL("books.sql", import.meta.url), "utf8"));

const options = { jwtSecret: crypto.randomUUID(), jwtPgTypeIdentifier: "library.jwt_token", disableQueryLog: true };
const extendedErrors = process.argv.slice(2);
const server = createServer(postgraphile(pool, "library", { ...options, extendedErrors }));
server.listen(0, "127.0.0.1", () => {
  const { port } = /** @type {AddressInfo} */ (server.address());
  console.log(`http://127.0.0.1:${port}/graphql`);
});
