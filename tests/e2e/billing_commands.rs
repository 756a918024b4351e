//! `sledger rate`, `statement`, `close` and `correct`: what only the binary does.
