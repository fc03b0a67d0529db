/** One measured value. */
export interface Figure {
  label: string;
  value: number;
  unit: "ms" | "s" | "KB" | "MB" | "x" | "";
  /** The least and the most, where the value is a median of rounds. */
  spread?: [number, number];
  /** The most that the project allows itself. */
  target?: number;
}

export interface Run {
  /** Picks a size. A tiny run only shows that the benchmark works. */
  size<Value>(full: Value, tiny: Value): Value;
  record(label: string, value: number, unit: Figure["unit"], target?: number): void;
  /** Records the median, with the spread. */
  recordRounds(label: string, values: readonly number[], unit: Figure["unit"], target?: number): void;
  /** Where the hub and the agent leave their CPU profiles, if those are wanted. */
  profileDir?: string;
}

export type Scenario = (run: Run) => Promise<void>;
