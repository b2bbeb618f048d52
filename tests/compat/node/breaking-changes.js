// Usage: node breaking-changes.js OLD.json NEW.json
import { readFileSync } from "node:fs";
import { apiCompare } from "api-smart-diff";

const [before, after] = process.argv.slice(2).map((file) => JSON.parse(readFileSync(file, "utf8")));
const breaking = apiCompare(before, after).diffs.filter((diff) => diff.type === "breaking");
for (const diff of breaking) console.log(diff.action, diff.path.join(" "));
process.exit(breaking.length > 0 ? 1 : 0);
