type Json = Record<string, unknown>;

interface Check {
  name: string;
  expression: string;
  severity?: string;
}

/** What `skill.yaml` would say, under the same names. The registry checks it. Times are text, such as `500ms`. */
export interface Contract {
  name: string;
  version?: string;
  description?: string;
  when_to_use?: string;
  when_not_to_use?: string;
  tags?: string[];
  keywords?: string[];
  requires_tags?: string[];
  examples?: string[];
  priority?: number;
  prefer_over?: string[];
  optional?: boolean;
  input_schema?: Json;
  output_schema?: Json;
  aliases?: Record<string, Json>;
  preconditions?: Check[];
  assertions?: Check[];
  redact?: string[];
  summary?: string;
  /** `[]` means none at all. A skill that leaves this out needs an approval for every call. */
  side_effects?: string[];
  idempotent?: boolean;
  permissions?: string[];
  credentials?: string[];
  timeout?: string;
  retry?: { max_attempts: number; backoff?: string };
  rate_limit?: { rate?: string; burst?: number; per_caller?: string };
  max_concurrency?: number;
  cold_start?: string;
  cache?: { class: "pure" | "fresh" | "user"; ttl?: string };
  fallback?: { stale_cache?: boolean; skill?: string; message?: string };
  cost?: Json;
  dependencies?: string[];
  variants?: Json[];
  state_machine?: Json;
  observability?: Json;
}
