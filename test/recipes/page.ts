// Reads docs/recipes.md. Each block of code there is an excerpt of an example that its section links to. A block may
// open with wrong code, which the tests put in the place of the right code to see it fail.
//
//   startChild(withMistake('next() returns at once'));
import { mkdtempSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { read, ROOT, scratchFolder } from '../docs/pages';

const unindent = (code: string) => code.replace(/^ +/gm, '');

export const EXCERPTS = read('docs/recipes.md')
  .split(/^## /m)
  .flatMap((section) => {
    const linked = [...section.matchAll(/\]\(\.\.\/(examples\/.*?)\)/g)].map(([, file]) => file);
    return [...section.matchAll(/^```ts\n(.*?)^```/gms)].map(([, block]) => {
      const pair = /^\/\/ Wrong: (.*?)\n(.*)^\/\/ Right: .*?\n(.*)/ms.exec(block);
      const [, mistake, wrong, right = unindent(block)] = pair?.map(unindent) ?? [];
      const parts = right.split('// ...\n').map((part) => part.replace(/\W/g, '\\$&'));
      const file = linked.find((file) => RegExp(parts.join('.*'), 's').test(unindent(read(file))));
      return { file, mistake, wrong, right };
    });
  });

/** The example with the wrong code whose comment begins with `words`. */
export function mistakenSource(words: string) {
  const { file, wrong, right } = EXCERPTS.find(({ mistake }) => mistake?.startsWith(words));
  return { file, source: unindent(read(file)).replace(right, () => wrong) };
}

const scratch = scratchFolder();
/** The examples' settings, for their copies too. */
export const TSCONFIG = join(scratch, 'tsconfig.json');
const examples = join(ROOT, 'examples');
writeFileSync(
  TSCONFIG,
  JSON.stringify({ extends: join(examples, 'tsconfig.json'), include: ['.', examples] }),
);

/** Writes that example to a file, and gives its path. */
export function withMistake(words: string) {
  const { file, source } = mistakenSource(words);
  const path = join(mkdtempSync(join(scratch, 'wrong-')), basename(file));
  writeFileSync(path, source);
  return path;
}

export const recipe = (file: string) => join(examples, 'recipes', file);
