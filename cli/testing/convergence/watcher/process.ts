import { DEFAULT_NAMESPACE } from "../../../../shared/api/index.ts";
import { bearer, Discovery, KubeClient } from "../../../../shared/kube/index.ts";
import { silentLog } from "../../../../shared/reconcile/index.ts";
import type { WatcherContext } from "../../../../shared/watcher/index.ts";
import { Watcher } from "../../../../shared/watcher/watcher.ts";
import { type FaultProxy, type ProxyAnswer, type Request, startProxy } from "../proxy.ts";
import { type Link, SILENCE } from "./link.ts";

export interface WatcherProcessOptions {
  identity: string;
  token: string;
  link: Link;
  alarmClock: WatcherContext["alarmClock"];
  /** Plays the function's Service. */
  receive(request: Request): Promise<ProxyAnswer>;
}

/** Stands in for a pod of the watcher: the real one in this process, behind proxies that a kill cuts for good. */
export class WatcherProcess {
  readonly link: Link;
  readonly #watcher: Watcher;
  readonly #client: KubeClient;
  readonly #service: FaultProxy;
  readonly #deadlines: (() => void)[] = [];

  private constructor(options: WatcherProcessOptions, server: string, service: FaultProxy) {
    const { identity, token, link, alarmClock } = options;
    const client = new KubeClient({ server, credentials: () => ({ tls: {}, headers: bearer(token) }) });
    const context = {
      client,
      alarmClock,
      discovery: new Discovery(client),
      namespace: DEFAULT_NAMESPACE,
      log: silentLog,
      silence: SILENCE,
      onDeadline: (expire: () => void) => this.#deadlines.push(expire),
    };
    this.link = link;
    this.#client = client;
    this.#service = service;
    this.#watcher = new Watcher(context, identity, new URL(service.url));
  }

  static async start(options: WatcherProcessOptions): Promise<WatcherProcess> {
    return new WatcherProcess(options, await options.link.listen(), await startProxy(options.receive));
  }

  get leads(): boolean {
    return this.#watcher.election.isLeader;
  }

  /** The events that it has not had an answer to. */
  get queued(): number {
    return this.#watcher.subscribers.queues.reduce((sum, [, queue]) => sum + queue.depth, 0);
  }

  /** Its unanswered events run out of time. A short real timeout would end healthy ones too, on a busy machine. */
  expireEvents(): void {
    for (const expire of this.#deadlines.splice(0)) expire();
  }

  /** Cuts its connections first, so that it cannot give up its leadership as it stops. */
  async kill(): Promise<void> {
    this.link.fail("cut");
    this.#service.cut();
    await this.#watcher.stop();
    this.#client.close();
    await Promise.all([this.link.close(), this.#service.close()]);
  }
}
