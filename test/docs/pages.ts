import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(__dirname, '../..');

const docs = readdirSync(join(ROOT, 'docs')).filter((file) => file.endsWith('.md'));
export const PAGES = [
  'README.md',
  'CHANGELOG.md',
  'examples/README.md',
  ...docs.map((file) => `docs/${file}`),
];

export const read = (page: string) => readFileSync(join(ROOT, page), 'utf8');

export function codeBlocks(page: string, language: string) {
  return [...read(page).matchAll(/^```(\w*)\n(.*?)^```/gms)]
    .filter((block) => block[1] === language)
    .map((block) => block[2]);
}

/** A folder inside the package, so that its files find `redis-baton` by name. */
export function scratchFolder() {
  mkdirSync(join(ROOT, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(ROOT, '.cache/docs-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  return folder;
}
