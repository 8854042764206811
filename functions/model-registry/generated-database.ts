import { randomBytes } from "node:crypto";
import {
  controllerOf,
  type Deployment,
  type Live,
  type Pass,
  PersistentVolumeClaim,
  Secret,
  secretValue,
} from "catnap";
import type { Named } from "./children/metadata.ts";
import {
  claimFor,
  credentialsFor,
  postgresDeploymentFor,
  postgresNetworkPolicyFor,
  postgresServiceFor,
} from "./children/postgres.ts";
import { claimName, credentialsName, GENERATED } from "./spec/database.ts";
import type { Registry } from "./spec/registry.ts";

/**
 * Applies the generated database, and gives its Deployment. A password is made only for a new volume. If the volume
 * exists without one, the Secret may still be on its way from a backup, so this writes nothing and gives `lost`.
 */
export async function applyDatabase(
  registry: Registry,
  postgres: NonNullable<Registry["postgres"]>,
  pass: Pass,
): Promise<Live<Deployment> | { lost: string }> {
  const [secret, claim] = await readData(registry, pass);
  const password = secretValue(secret, "password");
  if (claim && !password && !(await pass.holder(claimFor(registry, claim)))) {
    return {
      lost:
        `Secret ${credentialsName(registry.name)} has no password, but PersistentVolumeClaim ${claim.metadata.name} exists; ` +
        `restore the Secret, or create it with the username ${GENERATED.username} and any password, and restart both Deployments`,
    };
  }

  const credentials = credentialsFor(registry, {
    ...secret?.data,
    username: base64(GENERATED.username),
    ...(!password && { password: base64(randomBytes(24).toString("hex")) }),
  });
  // As with the Go operator, a user may supply the Secret. It then stays theirs.
  const complete = password && secretValue(secret, "username") === GENERATED.username;
  const supplied = complete && (await pass.holder(credentials));
  // The Secret comes first, so that a crash never leaves a volume without its password.
  await pass.apply(!supplied && credentials);
  const [deployment] = await pass.apply(
    postgresDeploymentFor(registry, postgres),
    claimFor(registry, claim),
    postgresServiceFor(registry, postgres),
    postgresNetworkPolicyFor(registry, postgres),
  );
  return deployment;
}

/** The Go operator made the registry the owner of its data. Adopting the data takes that reference off. */
export async function retainData({ metadata }: Live, pass: Pass): Promise<void> {
  const [secret, claim] = await readData(metadata, pass);
  const isOwned = (child: Live | undefined): boolean => !!child && controllerOf(child)?.uid === metadata.uid;
  if (isOwned(secret)) await pass.apply(credentialsFor(metadata, secret?.data));
  if (isOwned(claim)) await pass.apply(claimFor(metadata, claim));
}

function readData({ name }: Named, pass: Pass) {
  return Promise.all([
    pass.get(Secret, credentialsName(name)),
    pass.get(PersistentVolumeClaim, claimName(name)),
  ]);
}

function base64(text: string): string {
  return Buffer.from(text).toString("base64");
}
