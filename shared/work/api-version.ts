/** The two parts of an `apiVersion`, such as `apps/v1`. The core group is empty. */
interface GroupVersion {
  group: string;
  version: string;
}

export function apiVersionOf({ group, version }: GroupVersion): string {
  return group ? `${group}/${version}` : version;
}

export function splitApiVersion(apiVersion: string): GroupVersion {
  const slash = apiVersion.indexOf("/");
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

export function groupOf(apiVersion: string): string {
  return splitApiVersion(apiVersion).group;
}
