/* Three flaws for samples/demo to find: a slow path, a contended lock and a leak. */
#ifndef SERVICE_FLAWS_H
#define SERVICE_FLAWS_H

void flaws_on_request(void);

#endif
