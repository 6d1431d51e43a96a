import { conformance } from './suite';

conformance('replicated');
