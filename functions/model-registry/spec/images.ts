import { type Deployment, parseJson, z } from "catnap";

/** Each default's flags and user were checked in its source. Check them again before you change one. */
export const DEFAULT_IMAGES = {
  /** That repository has no releases; it tags each build with its commit. */
  mlmd: "quay.io/opendatahub/mlmd-grpc-server:main-8534b66",
  /** The last release that talks to ML Metadata by default. */
  mlmdRest: "quay.io/opendatahub/model-registry:v0.2.19",
  rest: "quay.io/opendatahub/model-registry:v0.3.14",
  proxy: "quay.io/brancz/kube-rbac-proxy:v0.21.0",
  /** That repository has no releases either; it tags each build with its date. */
  postgres: "quay.io/sclorg/postgresql-16-c10s:20260415",
};

/** On a Deployment: the images that it had when it was adopted and still keeps, as JSON by container name. */
const INHERITED_IMAGES = "modelregistry.opendatahub.io/inherited-images";

/** Images by container name. */
export type Images = Record<string, string | undefined>;

/**
 * Floating tags that are not inherited, each with the default that replaces it. ML Metadata's `latest` is the
 * pinned build. The REST server's cannot run with ML Metadata, and the default is the last release that can.
 */
const REPLACED_TAGS: Images = {
  "quay.io/opendatahub/mlmd-grpc-server:latest": DEFAULT_IMAGES.mlmd,
  "quay.io/opendatahub/model-registry:latest": DEFAULT_IMAGES.mlmdRest,
};

/** The image of one container. */
export interface ImageChoice {
  image: string;
  /** Nobody asked for it: the container already had it when we took the registry over. */
  inherited: boolean;
}

/**
 * A newer server migrates the database at its start, and an older one may then refuse it. So a default
 * never replaces the image that another operator chose; only the spec or a setting does.
 */
export function chooseImage(
  asked: string | undefined,
  found: string | undefined,
  pinned: string,
): ImageChoice {
  if (asked) return { image: asked, inherited: false };
  const image = !found || REPLACED_TAGS[found] === pinned ? pinned : found;
  return { image, inherited: image !== pinned };
}

/** The images that another operator gave a Deployment. In one of ours, any other image is drift. */
export function inheritedImagesOf(deployment: Deployment | undefined): Images {
  if (!deployment) return {};
  const { labels, annotations } = deployment.metadata;
  if (!labels?.["catnap.dev/function"] && !annotations?.["catnap.dev/owner"]) {
    const containers = deployment.spec?.template.spec?.containers ?? [];
    return Object.fromEntries(containers.map(({ name, image }) => [name, image]));
  }
  const text = annotations?.[INHERITED_IMAGES];
  return text ? (parseJson(text, z.record(z.string(), z.string())) ?? {}) : {};
}

/** The annotation that {@link inheritedImagesOf} reads, if any of these containers needs it. */
export function inheritedImagesAnnotation(
  containers: Record<string, ImageChoice | undefined>,
): Record<string, string> | undefined {
  const kept = Object.entries(containers).flatMap(([name, choice]) =>
    choice?.inherited ? [[name, choice.image]] : [],
  );
  return kept.length > 0 ? { [INHERITED_IMAGES]: JSON.stringify(Object.fromEntries(kept)) } : undefined;
}
