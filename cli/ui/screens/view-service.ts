import { Code, ConnectError, type ServiceImpl } from "@connectrpc/connect";
import type { Client } from "../../../client/index.js";
import type { ViewService } from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { SpokeworkError } from "../../../shared/base/errors.js";
import { grpcCodes } from "../../../shared/grpc/codes.js";
import type { Commands } from "../../output/command-lines.js";
import { planAction, requireEffects } from "../actions/plan.js";
import { runAction } from "../actions/run.js";
import { requireComplete } from "../actions/subject.js";
import { diffGenerations } from "./diff.js";
import { createHubLink } from "./hub-link.js";
import { watchScreen } from "./watch-screen.js";

export interface ViewServiceOptions {
  /** The path of the config file. By default, the one that the CLI would use. */
  config?: string;
  commands: Commands;
}

function connectErrorOf(error: unknown): unknown {
  if (!(error instanceof SpokeworkError)) return error;
  // To the page, Unauthenticated means that its own session is over.
  const code: number = error.code === "Unauthenticated" ? Code.PermissionDenied : grpcCodes[error.code];
  return new ConnectError(error.message, code);
}

/** The view's API, as a client of the hub with the user's own credential. `close` ends every stream. */
export function createViewService({ config, commands }: ViewServiceOptions): {
  methods: Omit<ServiceImpl<typeof ViewService>, "openSession">;
  close(): void;
} {
  const hub = createHubLink(config);
  const tabs = new Set<AbortController>();

  async function withHub<T>(use: (client: Client) => Promise<T>): Promise<T> {
    try {
      const lease = await hub.lease();
      return await use(lease.client).finally(() => lease.release());
    } catch (error) {
      throw connectErrorOf(error);
    }
  }

  return {
    methods: {
      async *watchScreen(request, context) {
        const tab = new AbortController();
        tabs.add(tab);
        try {
          yield* watchScreen(request, {
            hub,
            commands,
            signal: AbortSignal.any([context.signal, tab.signal]),
          });
        } finally {
          tabs.delete(tab);
        }
      },
      diffGenerations: (request, { signal }) => withHub((client) => diffGenerations(request, client, signal)),
      planAction: ({ action }, { signal }) =>
        withHub(async (client) => planAction(requireComplete(action), { client, commands, signal })),
      runAction: (request) =>
        withHub(async (client) => {
          const action = requireComplete(request.action);
          // A confirmed action goes on if its tab closes.
          await requireEffects(action, request.effects, { client, commands });
          return { message: await runAction(action, client, commands) };
        }),
    },
    close() {
      for (const tab of tabs) tab.abort();
      hub.close();
    },
  };
}
