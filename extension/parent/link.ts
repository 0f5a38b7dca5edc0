import { readFileSync } from "node:fs";
import type { NatsConnection } from "@nats-io/transport-node";
import type { Beat, Connection } from "./api.gen.ts";
import { pifleet } from "./binary.ts";

/** Where a caller's environment goes and, in a cluster, the name of this machine. */
export type Site = Pick<Connection, "envDir" | "machine">;

export interface Link extends Site {
  nats: NatsConnection;
  warning: string | undefined;
}

const SILENCE_MS = 5000;
const SPREAD_MS = 250;

/** Asks the binary for the way in: only it can tell that the port is the daemon's. */
export async function link(purpose: "start" | "reconnect"): Promise<Link> {
  const [way, { connect, credsAuthenticator }] = await Promise.all([
    pifleet<Connection>("connect", `--reconnect=${purpose === "reconnect"}`),
    import("@nats-io/transport-node"),
  ]);
  let failure: unknown;
  // One at a time, as the client would check the certificate of a node with an IP address against "localhost".
  for (const node of way.url.split(",").map((url) => new URL(url))) {
    const tls = { host: node.hostname.replace(/^\[|\]$/g, ""), caFile: way.ca, certFile: way.cert, keyFile: way.key };
    try {
      const nats = await connect({
        servers: node.host,
        ...(way.password ? { user: way.user, pass: way.password } : way.user && { token: way.user }),
        ...(way.creds && { authenticator: credsAuthenticator(readFileSync(way.creds)) }),
        ...(way.tls && { tls }),
        ...(way.machine && { timeout: SILENCE_MS }),
        reconnect: false,
        noAsyncTraces: true,
      });
      if (way.machine) closeWithLeader(nats);
      return { envDir: way.envDir, machine: way.machine, warning: way.warning, nats };
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

/** A cluster's server outlives the leader that holds our requests, so they are ended here and repeated. */
function closeWithLeader(nats: NatsConnection): void {
  const connected = performance.now();
  const watchdog = setTimeout(() => void nats.close(), SILENCE_MS).unref();
  nats.subscribe("pifleet.leader.v1", {
    callback: (error, beat) => {
      if (error) return;
      if (beat.json<Beat>().servingMs >= performance.now() - connected + SPREAD_MS) watchdog.refresh();
      else void nats.close();
    },
  });
}
