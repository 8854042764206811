import * as z from "zod";
import { type Api, canonicalJson, isConflict, LiveCluster, messageOf } from "../../kube/index.ts";
import type { WatcherContext } from "../context.ts";
import { follow, type Target } from "../follow.ts";
import { FRONT_NAME } from "../subscription.ts";
import { apiOf, type BundleHolder, writeBundle } from "./bundles.ts";
import {
  advance,
  type Certificates,
  decode,
  encode,
  type KeyPair,
  renewalOf,
  settlingTime,
  type Validity,
} from "./certificates.ts";

/** Milliseconds between two passes: at rest, and after failures. */
const RESYNC = 3_600_000;
const BACKOFF = { first: 250, longest: 10_000 };

const SECRETS: Api = { apiVersion: "v1", kind: "Secret", plural: "secrets", scope: "Namespaced" };
const dataSchema = z.record(z.string(), z.string()).default({});

/**
 * Keeps a certificate in the front's Secret, and its bundle wherever the API server looks for it. Every
 * replica runs one and none leads, because each write is guarded by the version that it was decided on.
 */
export class CertificateController {
  /** What the Secret last held. */
  current: Certificates | undefined;
  readonly #context: WatcherContext;
  readonly #cluster: LiveCluster;
  readonly #validity: Validity;
  readonly #serve: (pair: KeyPair) => void;
  readonly #watches = new Map<string, AbortController>();
  #holders: readonly BundleHolder[] = [];
  /** Since when every bundle has been that of this version of the Secret. */
  #inPlace: { version: string; since: number } | undefined;
  #running = false;
  #again = false;
  #stopped = false;
  #failures = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(context: WatcherContext, lifetime: number, serve: (pair: KeyPair) => void) {
    this.#context = context;
    this.#cluster = new LiveCluster(context.client, { fieldManager: FRONT_NAME });
    this.#validity = { host: `${FRONT_NAME}.${context.namespace}.svc`, lifetime };
    this.#serve = serve;
  }

  /** Keeps the bundle current in these objects, and no others. The first call starts the controller. */
  setHolders(holders: readonly BundleHolder[]): void {
    this.#holders = holders;
    const secret = { group: "", kind: "Secret", name: FRONT_NAME, namespace: this.#context.namespace };
    this.#follow([secret, ...holders].map((target) => ({ ...target, versions: ["v1"] })));
    void this.#trigger();
  }

  stop(): void {
    this.#stopped = true;
    this.#follow([]);
    clearTimeout(this.#timer);
  }

  #follow(targets: readonly Target[]): void {
    const wanted = new Map(targets.map((target) => [canonicalJson(target), target]));
    for (const [key, stop] of this.#watches) {
      if (wanted.has(key)) continue;
      stop.abort();
      this.#watches.delete(key);
    }
    const trigger = (): void => void this.#trigger();
    for (const [key, target] of wanted) {
      if (this.#watches.has(key)) continue;
      const stop = new AbortController();
      this.#watches.set(key, stop);
      void follow(this.#context, target, { onStart: trigger, onChange: trigger }, stop.signal);
    }
  }

  /** Changes that come during a pass share one more. */
  async #trigger(): Promise<void> {
    this.#again = this.#running;
    if (this.#running || this.#stopped) return;
    this.#running = true;
    clearTimeout(this.#timer);
    let wait: number;
    try {
      wait = await this.#reconcile();
      this.#failures = 0;
    } catch (error) {
      this.#inPlace = undefined;
      wait = Math.min(BACKOFF.first * 2 ** this.#failures++, BACKOFF.longest);
      // A conflict means that another replica was first.
      if (!isConflict(error) && !this.#stopped)
        this.#context.log.warn({ error: messageOf(error) }, "could not keep the certificate current");
    }
    this.#running = false;
    if (!this.#stopped) this.#timer = setTimeout(() => this.#trigger(), this.#again ? 0 : wait);
  }

  /** Returns the time until the next pass. It throws only at the end, so that one failure holds up no other object. */
  async #reconcile(): Promise<number> {
    const errors: unknown[] = [];
    const note = (error: unknown): undefined => void errors.push(error);
    // These are read before the Secret, so that a replica that lags cannot put an older bundle back.
    const holders = await Promise.all(
      this.#holders.map(async (holder) => ({
        holder,
        live: await this.#cluster.get(apiOf(holder), { name: holder.name }).catch(note),
      })),
    );
    const version = await this.#reconcileSecret().catch(note);
    const { current } = this;
    // If the Secret could not be read, the bundle in memory may be outdated, so it goes only where there is none.
    const wereCurrent = await Promise.all(
      holders.map(({ holder, live }) =>
        live && current && (version || !JSON.stringify(live).includes('"caBundle":'))
          ? writeBundle(this.#context, holder, live, current.bundle).catch(note)
          : true,
      ),
    );
    if (errors.length > 0 || !current || !version)
      throw errors.find((error) => !isConflict(error)) ?? errors[0];
    if (!wereCurrent.every(Boolean)) this.#inPlace = undefined;
    else if (this.#inPlace?.version !== version) {
      this.#inPlace = { version, since: Date.now() };
      this.#context.log.info({ secretVersion: version }, "every CA bundle is current");
    }
    if (current.bundle !== current.serving.cert) return settlingTime(this.#validity) / 4;
    return Math.min(renewalOf(current, this.#validity) - Date.now(), RESYNC);
  }

  /** Serves what the Secret holds, and takes the next step if one is due. Gives its version. */
  async #reconcileSecret(): Promise<string> {
    const { namespace, log } = this.#context;
    const secret = await this.#cluster.get(SECRETS, { namespace, name: FRONT_NAME });
    if (!secret) throw new Error(`the Secret ${FRONT_NAME} is missing; apply the manifests again`);
    const { resourceVersion } = secret.metadata;
    const stored = decode(dataSchema.parse(secret.data), this.#validity);
    if (stored) this.#use(stored);
    const settled =
      this.#inPlace?.version === resourceVersion &&
      Date.now() - this.#inPlace.since >= settlingTime(this.#validity);
    const wanted = await advance({ stored, inMemory: this.current, settled }, this.#validity);
    if (!wanted) return resourceVersion;
    const written = await this.#cluster.patch(SECRETS, secret, { data: encode(wanted) });
    if (wanted.next) log.info({}, "began to renew the certificate");
    this.#use(wanted);
    return written.metadata.resourceVersion;
  }

  #use(certificates: Certificates): void {
    if (certificates.serving.cert !== this.current?.serving.cert) this.#serve(certificates.serving);
    this.current = certificates;
  }
}
