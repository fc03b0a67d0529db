/** The label and the annotations that the agent writes on each object that it applies. */
export const marks = {
  managedLabel: "spokework.dev/managed",
  trackingId: "spokework.dev/tracking-id",
  nonce: "spokework.dev/nonce",
  appliedOnce: "spokework.dev/applied-once",
} as const;

/** kubectl's copy of the whole manifest, a Secret's values included. */
export const lastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration";

export const helmPolicy = "helm.sh/resource-policy";
export const argoOptions = "argocd.argoproj.io/sync-options";
/** Flux accepts it as a label too. */
export const fluxPrune = "kustomize.toolkit.fluxcd.io/prune";
export const argoWave = "argocd.argoproj.io/sync-wave";

/** The annotations that make a manifest a hook. Each of the first two is a comma-separated list. */
export const hookAnnotations = {
  hook: "spokework.dev/hook",
  deletePolicy: "spokework.dev/hook-delete-policy",
  deadline: "spokework.dev/hook-deadline",
} as const;

/** The annotations with which a plain manifest sets its options. */
export const optionAnnotations = {
  wave: "spokework.dev/wave",
  updateStrategy: "spokework.dev/update-strategy",
  actuationMode: "spokework.dev/actuation-mode",
  prune: "spokework.dev/prune",
  force: "spokework.dev/force",
  adopt: "spokework.dev/adopt",
  recreateOnImmutable: "spokework.dev/recreate-on-immutable",
  /** Comma-separated globs. */
  overrideManagers: "spokework.dev/override-managers",
  /** Comma-separated JSON pointers. */
  ignoreFields: "spokework.dev/ignore-fields",
} as const;
