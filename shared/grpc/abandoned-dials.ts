import type { Socket } from "node:net";
import type { ChannelCredentials, experimental } from "@grpc/grpc-js";

function closing(connector: experimental.SecureConnector): experimental.SecureConnector {
  let handshaking: Socket | undefined;
  let abandoned = false;
  return {
    waitForReady: () => connector.waitForReady(),
    getCallCredentials: () => connector.getCallCredentials(),
    async connect(socket) {
      if (abandoned) throw new Error("the channel is closed");
      handshaking = socket;
      try {
        return await connector.connect(socket);
      } finally {
        handshaking = undefined;
      }
    },
    destroy() {
      abandoned = true;
      handshaking?.destroy();
      connector.destroy();
    },
  };
}

/**
 * grpc-js never closes the socket of a channel that was closed before its handshake ended. An agent that dials a
 * hub which does not answer would then leak one at every try, on both sides.
 */
export function closingAbandonedDials(tls: ChannelCredentials): ChannelCredentials {
  const createConnector = tls._createSecureConnector.bind(tls);
  tls._createSecureConnector = (...parts) => closing(createConnector(...parts));
  return tls;
}
