import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Client } from "../../../client/index.js";
import type { WatchScreenResponseSchema } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import type { Claims } from "../../../proto/gen/spokework/v1/identity_pb.js";
import type { Commands } from "../../output/command-lines.js";

export type Screen = NonNullable<MessageInitShape<typeof WatchScreenResponseSchema>["screen"]>;

/** What the feed of a screen works with. */
export interface ScreenContext {
  client: Client;
  caller: Claims;
  commands: Commands;
  /** Ends every call of the feed. */
  signal: AbortSignal;
}
