import { waitFor } from "catnap/testing";
import { describe, expect, test } from "vitest";
import { faults, only } from "../../../../cli/fakes/authentik/faults.ts";
import { killAtCreation } from "../support/interruptions.ts";

const MINUTE = 60_000;

/** Keeps the next write of this method from Authentik, and answers it with `fault`. `complete` lets it through. */
function delayNext(authentik, method, fault = () => ({ status: 504, body: "Gateway Timeout" })) {
  const write = {};
  authentik.fault = only(method, (request, forward) => {
    [write.complete, authentik.fault] = [forward, undefined];
    return fault(request, forward);
  });
  return write;
}

export function describeLateWrites(setUp) {
  /** Sends one event and moves the clock to the wake-up that it asked for. A new server then gets the alarm's tick. */
  async function wakeAfterRestart({ clock, run, running }, object) {
    const [{ nextWake }] = (await running.send(object)).objects;
    return async () => {
      clock.ahead = Date.parse(nextWake) - Date.now() + 1000;
      const restarted = await run();
      await restarted.tick();
      await restarted.stop();
    };
  }

  async function deleteAndWait(fixture, object) {
    await fixture.cluster.delete(object);
    const wake = await wakeAfterRestart(fixture, object);
    expect((await fixture.cluster.get(object)).status.conditions).toMatchObject([{ reason: "WritePending" }]);
    return wake;
  }

  describe("a creation that completes after the object was deleted leaves nothing", () => {
    const interruptions = {
      async "a timeout"({ authentik, run }, object) {
        const impatient = await run({ AUTHENTIK_TIMEOUT: "0.5s" });
        const write = delayNext(authentik, "POST", faults.silence);
        // On a busy machine a read can time out first.
        await waitFor(async () => (await impatient.send(object)) && write.complete);
        await impatient.stop();
        return write;
      },
      async "a proxy's 504"({ authentik, running }, object) {
        const write = delayNext(authentik, "POST");
        await running.send(object);
        return write;
      },
      async "a crash"(fixture) {
        const write = {};
        await killAtCreation(fixture, (kill) => (_, forward) => {
          [write.complete, fixture.authentik.fault] = [forward, undefined];
          return kill();
        });
        return write;
      },
    };

    test.for(Object.keys(interruptions))("after %s", async (name) => {
      const fixture = await setUp();
      const object = await fixture.create();
      const write = await interruptions[name](fixture, object);
      const wake = await deleteAndWait(fixture, object);
      expect(write.complete().status).toBe(201);
      await wake();
      expect([fixture.authentik.slugs(), await fixture.cluster.find(object)]).toEqual([[], undefined]);
    });

    test.for([
      ["succeeded", {}, "Synced"],
      ["succeeded under another slug", { slug: "docs" }, "Synced"],
      ["was refused", { provider: 700 }, "ProviderNotFound"],
    ])("when a second attempt %s", async ([, spec, reason]) => {
      const fixture = await setUp();
      const object = await fixture.create();
      const write = await interruptions["a proxy's 504"](fixture, object);
      await fixture.reaches(await fixture.edit(object, spec), reason);
      const wake = await deleteAndWait(fixture, object);
      expect(write.complete().status).toBe(201);
      await wake();
      expect(fixture.authentik.slugs()).toEqual([]);
    });

    test("when it repeats a request that was refused before", async () => {
      const fixture = await setUp();
      fixture.authentik.add("other", { provider: 7 });
      const object = await fixture.reaches(await fixture.create({ provider: 7 }), "ProviderInUse");
      fixture.authentik.store.delete("other");
      const write = await interruptions["a proxy's 504"](fixture, object);
      const wake = await deleteAndWait(fixture, object);
      expect(write.complete().status).toBe(201);
      await wake();
      expect(fixture.authentik.slugs()).toEqual([]);
    });
  });

  test.for([
    ["a backchannel provider", { slug: "docs" }],
    ["the slug", { slug: "wiki", backchannelProviders: [] }],
  ])("a late duplicate is deleted though it holds %s that the object wants", async ([, spec]) => {
    const { authentik, create, edit, reaches, running } = await setUp();
    const object = await create({ backchannelProviders: [5] });
    const write = delayNext(authentik, "POST");
    await running.send(object);
    const { pk } = (await reaches(await edit(object, { slug: "docs" }), "Synced")).status;
    expect(write.complete().status).toBe(201);
    await reaches(await edit(object, spec), "Synced");
    expect(authentik.store.all()).toMatchObject([
      { pk, slug: spec.slug, backchannel_providers: spec.backchannelProviders ?? [5] },
    ]);
  });

  describe("an update that completes late", () => {
    test("does not leave an adopted application with the mark of a deleted object", async () => {
      const fixture = await setUp({ AUTHENTIK_ALLOW_ADOPTION: "true" });
      fixture.authentik.add("wiki");
      const object = await fixture.create({ adopt: true });
      const write = delayNext(fixture.authentik, "PATCH");
      await fixture.running.send(object);
      const wake = await deleteAndWait(fixture, object);
      write.complete();
      await wake();
      expect([fixture.authentik.slugs(), await fixture.cluster.find(object)]).toEqual([[], undefined]);
    });

    test("does not save the application by renaming it just before the request to delete", async () => {
      const { authentik, cluster, edit, running, synced } = await setUp();
      const object = await edit(await synced(), { slug: "docs" });
      const write = delayNext(authentik, "PATCH");
      await running.send(object);
      authentik.fault = only("DELETE", (_, forward) => write.complete() && forward());
      await cluster.delete(object);
      await running.send(object);
      expect(authentik.slugs()).toEqual([]);
    });

    test("is undone without waiting for a sweep, if a newer one came first", async () => {
      const fixture = await setUp();
      const object = await fixture.edit(await fixture.synced(), { name: "Old" });
      const write = delayNext(fixture.authentik, "PATCH");
      await fixture.running.send(object);
      const wake = await wakeAfterRestart(fixture, await fixture.edit(object, { name: "New" }));
      expect(write.complete().body.name).toBe("Old");
      await wake();
      expect(fixture.authentik.store.get("wiki").name).toBe("New");
    });
  });

  describe("a deletion does not wait", () => {
    test("for more than 4 minutes for a write that never completes", async () => {
      const fixture = await setUp();
      const object = await fixture.create();
      fixture.authentik.fault = only("POST", faults.down);
      await fixture.reaches(object, "AuthentikUnavailable");
      await deleteAndWait(fixture, object);
      fixture.clock.ahead = 4 * MINUTE + 1000;
      await fixture.running.send(object);
      expect(await fixture.cluster.find(object)).toBeUndefined();
    });

    test.for([
      ["that Authentik refused", { provider: 700 }, undefined, "ProviderNotFound"],
      ["that was throttled", {}, only("POST", faults.throttled), "AuthentikUnavailable"],
    ])("for a write %s", async ([, spec, fault, reason]) => {
      const { authentik, create, reaches, remove } = await setUp();
      authentik.fault = fault;
      await remove(await reaches(await create(spec), reason));
    });

    test("for an update whose answer was lost, and which Authentik shows as done", async () => {
      const { authentik, edit, remove, running, synced } = await setUp();
      const object = await edit(await synced(), { name: "Docs" });
      const write = delayNext(authentik, "PATCH");
      await running.send(object);
      write.complete();
      await remove(object);
      expect(authentik.slugs()).toEqual([]);
    });
  });
}
