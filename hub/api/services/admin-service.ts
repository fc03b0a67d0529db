import { timestampNow } from "@bufbuild/protobuf/wkt";
import { AdminService } from "../../../proto/gen/spokework/v1/admin_pb.js";
import { messageOf } from "../../../shared/base/errors.js";
import { version } from "../../../shared/process/version.js";
import { backUp } from "../../admin/backup.js";
import { rotationStatus } from "../../admin/rotation-status.js";
import { previousKeys } from "../../identity/keyring.js";
import { type Service, service } from "../../model/call-context.js";
import type { ServiceDeps } from "./deps.js";

export function adminService(deps: ServiceDeps): Service {
  const { state, identity, keys, newestKeys, audit } = deps;
  const { store } = state;
  return service(AdminService, {
    async checkHub(_request, { caller }) {
      const natsError = store.nats.error();
      const storeError = natsError ? "" : await store.catchUp().then(() => "", messageOf);
      if (!natsError && !storeError) await store.reserve.measure().catch(() => undefined);
      const { usedBytes, capacityBytes, contentLimitBytes } = store.reserve.usage();
      const limits = Number.isFinite(capacityBytes) && {
        storeCapacityBytes: capacityBytes,
        storeContentLimitBytes: contentLimitBytes,
      };
      // The gate did not catch up with the store, because this call must answer without it. So check the
      // caller again.
      const fault = caller.claims && identity.faultOf(caller.claims);
      if (fault) throw fault;
      return {
        version,
        now: timestampNow(),
        caller: caller.claims,
        natsError,
        storeError,
        storeUsedBytes: usedBytes,
        ...limits,
        ca: keys.ca,
        rotating: Boolean(previousKeys(newestKeys)),
      };
    },
    getRotation: (_request, { caller }) => rotationStatus(deps, caller.claims),
    listAuditEntries: async (filter, { signal }) => ({ entries: await audit.list(filter, signal) }),
    async *backup(_request, { signal }) {
      const missingDigests: string[] = [];
      const chunks = backUp(store, audit.stream, keys, signal, (digest) =>
        missingDigests.push(store.digests.keyed(digest)),
      );
      for await (const chunk of chunks) yield { chunk };
      if (missingDigests.length > 0) yield { missingDigests };
    },
  });
}
