export interface Source {
  from: "conda-forge" | "Debian";
  package: string;
  /** The series to install, where it matters. */
  series?: string;
}

export interface Program {
  source: Source;
  /** An older one on the machine is passed over. */
  oldest: string;
  versionArgs: string[];
}

function conda(name: string, series?: string): Source {
  return { from: "conda-forge", package: name, series };
}

const kubernetesServer: Program = {
  source: conda("kubernetes-server", "1.34"),
  oldest: "1.31.0",
  versionArgs: ["--version"],
};

/** The programs that `dev`, the demo and the tests run. */
export const catalog = {
  "kube-apiserver": kubernetesServer,
  "kube-controller-manager": kubernetesServer,
  "kube-scheduler": kubernetesServer,
  // kubectl supports a server that is at most one minor version newer.
  kubectl: {
    source: conda("kubernetes-client", "1.34"),
    oldest: "1.33.0",
    versionArgs: ["version", "--client"],
  },
  etcd: { source: conda("etcd"), oldest: "3.4.10", versionArgs: ["--version"] },
  "nats-server": {
    source: { from: "Debian", package: "nats-server" },
    oldest: "2.9.0",
    versionArgs: ["--version"],
  },
  helm: { source: conda("kubernetes-helm"), oldest: "4.0.0", versionArgs: ["version", "--short"] },
  kustomize: { source: conda("kustomize"), oldest: "5.0.0", versionArgs: ["version"] },
  sops: { source: conda("go-sops"), oldest: "3.9.0", versionArgs: ["--disable-version-check", "--version"] },
  grpcurl: { source: conda("grpcurl"), oldest: "1.8.0", versionArgs: ["-version"] },
} satisfies Record<string, Program>;

export type ProgramName = keyof typeof catalog;

/** False only where the text names an older version: a build from source often names none. */
export function isNewEnough(versionOutput: string, oldest: string): boolean {
  const version = /\d+\.\d+\.\d+/.exec(versionOutput)?.[0];
  return version === undefined || version.localeCompare(oldest, "en", { numeric: true }) >= 0;
}
