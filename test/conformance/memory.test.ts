import { conformance } from './suite';

conformance('memory');
