// Usage: node server.js SCHEMA OPTIONS
// Loads SCHEMA.sql into the database at DATABASE_URL, and serves it with a stock PostGraphile. OPTIONS are its own, as JSON.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import pg from "pg";
import { postgraphile } from "postgraphile";

/** @import { AddressInfo } from "node:net" */

const [schema, options] = process.argv.slice(2);
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
await pool.query(await readFile(new URL(`${schema}.sql`, import.meta.url), "utf8"));

const server = createServer(postgraphile(pool, schema, { disableQueryLog: true, ...JSON.parse(options) }));
server.listen(0, "127.0.0.1", () => {
  const { port } = /** @type {AddressInfo} */ (server.address());
  console.log(`http://127.0.0.1:${port}/graphql`);
});
