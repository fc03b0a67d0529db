import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { deriveKey } from "../../shared/delivery/seal.js";

/** Records are readable to NATS, but only a hub can make one, and only for its own table and key. */
export interface RecordCodec {
  /**
   * No two results are equal, so a writer can tell its own message from another writer's with the same
   * record.
   */
  encode(table: string, key: string, bytes: Uint8Array): Buffer;
  /** Undefined for a message that no hub made. The result is a view of the message. */
  decode(table: string, key: string, message: Uint8Array): Uint8Array | undefined;
}

const tagBytes = 16;
const saltBytes = 8;
const noTag = new Uint8Array(tagBytes);

export function recordCodec(secret: Uint8Array): RecordCodec {
  const macKey = deriveKey(secret, "records");
  const salt = randomBytes(saltBytes);

  function tag(table: string, key: string, salted: Uint8Array): Buffer {
    const mac = createHmac("sha256", macKey).update(`${table} ${key.length} ${key}`).update(salted);
    return mac.digest().subarray(0, tagBytes);
  }

  return {
    encode(table, key, bytes) {
      salt.writeBigUInt64BE(BigInt.asUintN(64, salt.readBigUInt64BE() + 1n));
      const message = Buffer.concat([noTag, salt, bytes]);
      tag(table, key, message.subarray(tagBytes)).copy(message);
      return message;
    },
    decode(table, key, message) {
      if (message.length < tagBytes + saltBytes) return undefined;
      const salted = message.subarray(tagBytes);
      if (!timingSafeEqual(message.subarray(0, tagBytes), tag(table, key, salted))) return undefined;
      return salted.subarray(saltBytes);
    },
  };
}
