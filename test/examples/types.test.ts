import { spawnSync } from 'node:child_process';
import { join } from 'node:path';

test('the examples type-check against the built package', () => {
  const { status, stdout } = spawnSync('npx', ['tsc', '-p', 'examples'], {
    cwd: join(__dirname, '../..'),
    encoding: 'utf8',
  });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
