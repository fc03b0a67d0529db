import { setFlagsFromString } from "node:v8";

// These are set at run time because one `spokework` program is the CLI, the hub and the agent, and each server
// should get them however it is started.

/**
 * When memory is plentiful, V8 lets the heap grow to four times what is live before it collects, and a
 * server's heap is mostly its long-lived index. Measured on Node 20 with 100,000 decoded works in memory and
 * 150,000 replacements, this flag lowered peak memory from 359 to 278 MB, for 17% more CPU time.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString("--heap-growing-percent=40");
}

/**
 * protobuf-es allocates all messages at one place in its code. Once many have been kept, V8 allocates every
 * later one in the old generation, where only a full collection frees it. Measured on Node 20 with 100,000
 * decoded works in memory, decoding 300,000 more took 2.7 s of CPU and 416 MB without this flag, and 1.1 s
 * and 207 MB with it.
 */
export function keepNewObjectsYoung(): void {
  setFlagsFromString("--no-allocation-site-pretenuring");
}

/**
 * A burst of work grows V8's young generation to 32 MB, which a quiet process then keeps for minutes. With this flag
 * V8 compacts the heap some seconds after it has grown. Measured on Node 20 with an agent that had applied 2,310
 * objects, resident memory fell from 137 to 101 MB. Its price is in bursts: 200 works take 3.0 s of CPU instead of 2.2 s.
 */
export function returnUnusedMemory(): void {
  setFlagsFromString("--optimize-for-size");
}
