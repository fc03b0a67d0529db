/** The call fails with the code Aborted unless the work or WorkSet is still the one that you read. */
export interface ExpectedOptions {
  expectedGeneration?: number;
  /** Tells it from one of the same name that was made after a deletion. */
  expectedUid?: string;
}

export function expectedOf({ expectedGeneration, expectedUid }: ExpectedOptions = {}): ExpectedOptions {
  return { expectedGeneration, expectedUid };
}
