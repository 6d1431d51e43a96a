import { durationFrom } from '../../src/cli/durations';
import { useRedis } from './harness';

const { baton } = useRedis();

test.each([
  ['0', 0],
  ['500ms', 500],
  ['30s', 30_000],
  ['2m', 120_000],
  ['1.5h', 5_400_000],
  ['1.1s', 1100],
  ['2 minutes', 120_000],
])('%s is %i ms', (text, ms) => expect(durationFrom(0)(text)).toBe(ms));

test.each([
  ['30', 'A bare number is ambiguous: write 30s or 30ms'],
  ['-1s', 'Write a duration'],
  ['', 'Write a duration'],
  ['soon', 'Write a duration'],
  ['1y', 'from 100ms to 24d'],
  ['0', 'from 100ms to 24d'],
])('the duration "%s" is refused', (text, message) => expect(() => durationFrom(100)(text)).toThrow(message));

test.each([
  [['run', 'a', '--wait', '30', '--', 'true'], "'--wait <duration>' argument '30' is invalid. A bare number"],
  [['run', 'a', '--keep', '60', '--', 'true'], 'write 60s or 60ms'],
  [['run', 'a', '--keep', '1m', '--wait', '1s', '--', 'true'], "cannot be used with option '--wait"],
  [['run', 'a', 'echo', '--json'], 'Put -- before the command'],
  [['inspect', ''], 'A lock name must be 1 to 1024 bytes'],
  [['lsit\x1b'], "unknown command 'lsit\\u001b' (Did you mean list?)"],
])('%j gives 64 and one plain line', async (args, message) => {
  const { code, stdout, stderr } = await baton(args).result;
  expect({ code, stdout }).toEqual({ code: 64, stdout: '' });
  expect(stderr).toMatch(/^redis-baton: .*\n$/);
  expect(stderr).toContain(message);
});

test('the help of run lists its exit codes and the shared options', async () => {
  expect(await baton(['run', '--help']).result).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/--wait[^]*--url[^]*75 +the lock stayed busy/),
  });
});
