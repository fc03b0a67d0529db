import type { JsonObject } from "../../shared/base/json.js";

export interface ValuesFile {
  path: string;
  /** A file that does not exist is passed over. */
  optional?: boolean;
}

export interface HelmOptions {
  /** A folder, an archive, a URL of an archive, `oci://…`, or a name in `repo`. */
  chart: string;
  repo?: string;
  version?: string;
  /** The default is the work's name. */
  releaseName?: string;
  /** The default is the work's `defaultNamespace`. */
  namespace?: string;
  valuesFiles?: (string | ValuesFile)[];
  /** These win over the files. */
  values?: JsonObject;
  /** `KEY=VALUE`, as for Helm's `--set` and `--set-string`. These win over `values`. */
  set?: string[];
  setString?: string[];
  skipCrds?: boolean;
}

/** One entry of `workload.from`. */
export type FromEntry = ({ path: string } | { kustomize: string } | { helm: HelmOptions }) & {
  allowDecryptedOutsideSecrets?: boolean;
};
