// What the admin API sends. Only the type checker reads this file.

type View = import("preact").ComponentChildren;
type Query = Record<string, string | number | boolean | null | undefined>;
type Page<T> = { items: T[]; next: string | null };

type Diagnostic = { file: string; line: number | null; key: string; message: string };

interface Status {
  version: string;
  now: string;
  read_only: boolean;
  routes: number;
  plans: string[];
  missing_plans: Record<string, number>;
  reload: { ok: boolean; at: string; problems: Diagnostic[] };
  drift: Diagnostic[];
  database_address: string | null;
  database_problem: string | null;
  redis_up: boolean | null;
  redis_address: string | null;
  redis_problem: string | null;
  upstreams: { name: string; health: { address: string; problem: string | null }[] }[];
}

type Traffic = { calls: number; refusals: number; failures: number; by_latency: number[] };
type Stats = { at: string; latency_bounds_ms: number[]; total: Traffic };

type Override = string | number | { rate: string; burst: number };

interface Account {
  name: string;
  plan: string | null;
  overrides: Record<string, Override>;
  suspended: boolean;
  starts: string | null;
  attributes: Record<string, unknown>;
  source: "yaml" | "database";
  created_at: string | null;
  keys?: ApiKey[];
  counters?: Counter[] | null;
}

interface ApiKey {
  id: string;
  name: string | null;
  prefix: string | null;
  scopes: string[] | null;
  created_at: string | null;
  expires_at: string | null;
  expired: boolean;
  last_used_at: string | null;
}

interface Counter {
  name: string;
  route: string | null;
  key: string | null;
  address: string | null;
  rule: string;
  shadow: boolean;
  limit: number;
  remaining: number;
  reset: number;
}

interface Route {
  route: string;
  operation: string | null;
  query: string | null;
  upstream: string;
  public: boolean;
  scopes: string[];
  cost: number | null;
  plans: { plan: string | null; limits: Record<string, string> }[];
  traffic: Traffic;
}

interface Refusal {
  account: string | null;
  login: string | null;
  address: string;
  route: string | null;
  limit: string;
  counts_by: "account" | "address" | "login" | "other";
  count: number;
  last_at: string;
}

type Sums = { calls: number; refusals: number; errors: number; cost: number };

interface InvoiceLine {
  account: string;
  quota: string;
  route: string;
  start: string;
  end: string;
  plan: string;
  included: number;
  used: number;
  overage: number;
}

type AuditEntry = { id: number; at: string; actor: string; action: string; subject: string; detail: string };

type Suggestion = { name: string; rate: string; busiest_account: string; peak: number };

interface Suggestions {
  limits: Suggestion[];
  plans: Record<string, Suggestion[]>;
  routes: Record<string, Suggestion[]>;
  yaml: string;
}
