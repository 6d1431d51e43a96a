import { spawnSync } from 'node:child_process';
import { CHECKS } from './checks/catalog';
import { DEFECTS } from './defects';

// In a process of its own, since jest does not load modules as Node does.
const plant = (edit: string) =>
  spawnSync(process.execPath, ['-e', `require('./plant').requireWith([${edit}])`], {
    cwd: __dirname,
    encoding: 'utf8',
  });

test.each([
  ['a file that is gone', `['gone.js', 'a', 'b']`, 'dist/gone.js, which does not exist'],
  ['a pattern that does not fit', `['index.js', 'no such code', '']`, 'does not fit dist/index.js'],
  ['a text that fits twice', `['index.js', 'exports', '']`, 'fits dist/index.js more than once'],
  ['a pattern that fits twice', `['index.js', /exports/, '']`, 'fits dist/index.js more than once'],
  ['a file that is never loaded', `['index.d.ts', /^/, ' ']`, 'index.d.ts, which the library does not load'],
])('a defect with %s is refused', (_, edit, message) => {
  expect(plant(edit)).toMatchObject({ status: 1, stderr: expect.stringContaining(message) });
});

test('every check has a defect', () => {
  const covered = new Set(Object.values(DEFECTS).map(({ check }) => check));

  expect(covered).toEqual(new Set(Object.keys(CHECKS)));
});
