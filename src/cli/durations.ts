import { InvalidArgumentError } from 'commander';
import ms from 'ms';

const MAX_MS = ms('24d');

/** Makes a parser of durations such as `30s`, which gives milliseconds. */
export function durationFrom(minMs: number): (text: string) => number {
  return (text) => {
    const value = text === '' ? NaN : ms(text as ms.StringValue);
    if (!(value >= 0)) throw new InvalidArgumentError('Write a duration such as 500ms, 30s, 2m or 1.5h.');
    if (value > 0 && /\d\s*$/.test(text)) {
      throw new InvalidArgumentError(`A bare number is ambiguous: write ${text}s or ${text}ms.`);
    }
    if (value < minMs || value > MAX_MS) {
      throw new InvalidArgumentError(`It must be from ${ms(minMs)} to ${ms(MAX_MS)}.`);
    }
    return Math.round(value);
  };
}

export function showDuration(value: number | null | undefined): string | undefined {
  return typeof value === 'number' ? ms(Math.round(value)) : undefined;
}
