name: tinkerbell
description: Bare metal through Tinkerbell, from stack config alone
runtime: nodejs
main: index.ts
stackConfigDir: stacks
