import { MAY_HAVE_RUN, MeshError } from "./errors.js";

/** The router gets this long past the deadline to report it, as its error has the run id. */
const DEADLINE_GRACE_MS = 250;

/** What makes a caller stop waiting. */
export interface Limits {
  signal?: AbortSignal;
  /** On the clock of `performance.now()`. */
  deadline?: number;
}

/** `setTimeout`, which fires at once when given more than 24 days. */
export function after(ms: number, action: () => void): NodeJS.Timeout {
  return setTimeout(action, Math.max(0, Math.min(ms, 2 ** 31 - 1)));
}

/** Calls `stop` when a limit is reached, unless the returned function has been called by then. */
export function atLimit({ signal, deadline }: Limits, stop: (reason: unknown) => void): () => void {
  signal?.throwIfAborted();
  const abort = () => stop(signal?.reason);
  const expire = () =>
    stop(new MeshError("TIMEOUT", "no router answered by the deadline", { ...MAY_HAVE_RUN, status: "timeout" }));
  const timer = deadline && after(Math.ceil(deadline - performance.now()) + DEADLINE_GRACE_MS, expire);
  signal?.addEventListener("abort", abort);
  return () => {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  };
}

/** Waits for the work until a limit is reached. The work itself goes on. */
export function within<T>(limits: Limits, work: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const release = atLimit(limits, reject);
    void work().then(resolve, reject).finally(release);
  });
}
