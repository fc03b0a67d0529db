/** A Deployment and its Service. The simulated node crashes a container whose image is tagged `fail`. */
export function app(name: string, tag: string, options: { replicas?: number; wave?: number } = {}): object[] {
  const { replicas = 2, wave } = options;
  const labels = { app: name };
  const metadata = { name, annotations: wave === undefined ? {} : { "spokework.dev/wave": String(wave) } };
  const crash = {
    "simulate.spokework.dev/termination-message": "cannot start: PAYMENT_GATEWAY_URL is not set",
  };
  return [
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: {
        replicas,
        ...(tag === "fail" && { progressDeadlineSeconds: 10 }),
        selector: { matchLabels: labels },
        template: {
          metadata: { labels, ...(tag === "fail" && { annotations: crash }) },
          spec: { containers: [{ name, image: imageOf(name, tag) }] },
        },
      },
    },
    { apiVersion: "v1", kind: "Service", metadata, spec: { selector: labels, ports: [{ port: 80 }] } },
  ];
}

export function imageOf(name: string, tag: string): string {
  return `registry.example.com/shop/${name}:${tag}`;
}

export function configMap(name: string, data: Record<string, string>): object {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data };
}

export function secret(name: string, stringData: Record<string, string>): object {
  return { apiVersion: "v1", kind: "Secret", metadata: { name }, stringData };
}

export function hookJob(name: string, phase: string, image: string): object {
  return {
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name, annotations: { "spokework.dev/hook": phase } },
    spec: { template: { spec: { restartPolicy: "Never", containers: [{ name, image }] } } },
  };
}
