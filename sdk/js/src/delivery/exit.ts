/** Sends the last batches after `process.exit()` or an uncaught error, when the event loop will not run again. */

import { Worker } from "node:worker_threads";

export interface Parcel {
  url: string;
  headers: Record<string, string>;
  body: Buffer;
}

const WAITING = 0;
const DELIVERED = 1;
const FAILED = 2;

// Source text, so that a bundler need not keep a file for it.
const PROGRAM = `
const { parcels, state } = require("node:worker_threads").workerData;
const post = ({ url, headers, body }) => new Promise((resolve) => {
  require(/^https/i.test(url) ? "node:https" : "node:http")
    .request(url, { method: "POST", headers: { ...headers, "Content-Encoding": "gzip" } })
    .on("response", (response) => resolve(response.resume().statusCode === 200))
    .on("error", () => resolve(false))
    .end(require("node:zlib").gzipSync(body, { level: 1 }));
});
(async () => {
  let isDelivered = true;
  for (const parcel of parcels) isDelivered = (await post(parcel)) && isDelivered;
  Atomics.store(state, 0, isDelivered ? ${DELIVERED} : ${FAILED});
  Atomics.notify(state, 0);
})();`;

/** Blocks while another thread tries each parcel once. Says whether all arrived. */
export function postBlocking(parcels: Parcel[], timeoutMs: number): boolean {
  const state = new Int32Array(new SharedArrayBuffer(4));
  new Worker(PROGRAM, { eval: true, execArgv: [], workerData: { parcels, state } }).unref();
  Atomics.wait(state, 0, WAITING, timeoutMs);
  return state[0] === DELIVERED;
}
