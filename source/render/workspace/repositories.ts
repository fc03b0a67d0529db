import { badInput } from "../../../shared/base/errors.js";
import { quote } from "../../../shared/base/suggest.js";
import { withoutCredentials } from "../../../shared/work/source-uri.js";
import type { Workspace } from "./workspace.js";

/** The scheme, host and path segments. Undefined for whatever a program or a server might read differently. */
function partsOf(address: string): string[] | undefined {
  const [, scheme, host, path = ""] =
    /^([a-z][a-z0-9+]*):\/\/(?:[\w.~%:-]+@)?([\w.:[\]-]+)((?:\/[\w.~+@:-]*)*)(?:\?[\w=&./+-]*)?$/.exec(
      address,
    ) ?? [];
  const segments = path.split("/").filter((segment) => segment !== "");
  if (!scheme || !host || segments.includes("..")) return undefined;
  return [scheme, host.toLowerCase(), ...segments];
}

/** Whether the address is one of these repositories, or lies under one. */
export function isListed(address: string, repositories: readonly string[]): boolean {
  const parts = partsOf(address);
  return repositories.some((repository) =>
    partsOf(repository)?.every((part, index) => part === parts?.[index]),
  );
}

/** Throws unless rendering may contact this address. */
export function checkAddress({ restricted }: Pick<Workspace, "restricted">, address: string): void {
  const name = quote(withoutCredentials(address));
  if (/^(git::)?file:/i.test(address))
    throw badInput(`${name} could be outside the root; write a relative path`);
  if (restricted && !isListed(address, restricted.repositories))
    throw badInput(`${name} is not under a repository that the operator has listed`);
}
