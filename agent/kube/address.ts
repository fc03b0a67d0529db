import type { ResourceMeta } from "../../proto/gen/spokework/v1/status_pb.js";

export type Address = Pick<ResourceMeta, "group" | "version" | "kind" | "resource" | "namespace" | "name">;
type Collection = Pick<Address, "group" | "version" | "resource" | "namespace">;

const segment = encodeURIComponent;

export function versionPath({ group, version }: Pick<Address, "group" | "version">): string {
  return group ? `/apis/${segment(group)}/${segment(version)}` : `/api/${segment(version)}`;
}

/** Without a namespace, a namespaced resource's collection spans the cluster. */
export function collectionPath(collection: Collection): string {
  const namespace = collection.namespace ? `/namespaces/${segment(collection.namespace)}` : "";
  return `${versionPath(collection)}${namespace}/${segment(collection.resource)}`;
}

/** The collection of a resource in the core group, such as `pods`. */
export function corePath(resource: string, namespace: string): string {
  return collectionPath({ group: "", version: "v1", resource, namespace });
}

export function objectPath(address: Collection & { name: string }): string {
  return `${collectionPath(address)}/${segment(address.name)}`;
}

/** An object's identity, the same at every API version. It is also the value of the tracking annotation. */
export function objectKey(address: Pick<Address, "group" | "kind" | "namespace" | "name">): string {
  return `${address.group}/${address.kind}:${address.namespace}/${address.name}`;
}

export function describeObject({
  kind,
  namespace,
  name,
}: Pick<Address, "kind" | "namespace" | "name">): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

export function isNamespace(address: Pick<Address, "group" | "kind">): boolean {
  return address.kind === "Namespace" && address.group === "";
}

export function isDefinition(address: Pick<Address, "group" | "kind">): boolean {
  return address.kind === "CustomResourceDefinition" && address.group === "apiextensions.k8s.io";
}

/** Whether deleting `container` would take the object with it. */
export function contains(container: Address, object: Address): boolean {
  if (isNamespace(container)) return object.namespace === container.name;
  return isDefinition(container) && container.name === `${object.resource}.${object.group}`;
}
