import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { read, ROOT } from '../docs/pages';
import { EXCERPTS } from './page';

test('all the right code in the recipes is in an example that its section links to', () => {
  expect(EXCERPTS.length).toBeGreaterThan(10);
  expect(EXCERPTS.filter(({ file }) => !file).map(({ right }) => right)).toEqual([]);
});

test('all the wrong code in the recipes is used by a test', () => {
  const tried = readdirSync(join(ROOT, 'test'), { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.test.ts'))
    .flatMap((file) => [...read(`test/${file}`).matchAll(/(?:withMistake|mistakenSource)\('(.+?)'\)/g)])
    .map(([, words]) => words);
  const mistakes = EXCERPTS.flatMap(({ mistake }) => mistake ?? []);
  expect(mistakes.length).toBeGreaterThan(5);
  expect(mistakes.filter((mistake) => !tried.some((words) => mistake.startsWith(words)))).toEqual([]);
});
