import { table } from '../../src/cli/table';
import { clip } from '../../src/cli/width';

test('columns line up beside wide and escaped characters, and one long cell widens only its row', () => {
  const long = 'x'.repeat(60);
  expect(
    table(
      ['NAME', 'PID'],
      [
        ['商品', 1],
        ['\t', null],
        [long, 2],
      ],
    ),
  ).toEqual(['NAME    PID', '商品    1', '\\u0009  -', `${long}  2`]);
});

test('a line that is too wide for the terminal shows that it was cut', () => {
  expect(clip('pid 1234', 8)).toBe('pid 1234');
  expect(clip('pid 1234', 7)).toBe('pid 12…');
  expect(clip('商品商品', 6)).toBe('商品…');
});
