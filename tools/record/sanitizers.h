/* What a program that was built with a sanitizer needs in order to run with our library preloaded.
 */
#ifndef TKP_RECORD_SANITIZERS_H
#define TKP_RECORD_SANITIZERS_H

void export_sanitizer_options(void);

#endif
