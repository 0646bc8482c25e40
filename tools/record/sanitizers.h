/* What a program that was built with a sanitizer needs in order to run with our library preloaded.
 */
#ifndef TOOL_RECORD_SANITIZERS_H
#define TOOL_RECORD_SANITIZERS_H

void export_sanitizer_options(void);

#endif
