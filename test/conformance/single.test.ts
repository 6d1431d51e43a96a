import { conformance } from './suite';

conformance('single');
