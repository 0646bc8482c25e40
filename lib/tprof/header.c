/* A chunk's header, to and from its bytes. */
#include <zlib.h>

#include "tprof/format.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the header is copied as it lies");
_Static_assert(TKP_MARKER_SIZE + offsetof(struct tkp_chunk_header, body_crc) + 8 == TKP_HEADER_SIZE,
	       "the struct has the header's layout");

#define CRC_OFFSET (TKP_HEADER_SIZE - sizeof(uint32_t))
#define FIELDS_SIZE (CRC_OFFSET - TKP_MARKER_SIZE)

uint32_t tkp_crc(const void *data, size_t size)
{
	return (uint32_t)crc32_z(0, data, size);
}

void tkp_header_encode(const struct tkp_chunk_header *header, uint8_t bytes[TKP_HEADER_SIZE])
{
	static const char marker[] = TKP_MARKER;
	uint32_t crc;

	memcpy(bytes, marker, sizeof marker - 1);
	memcpy(bytes + TKP_MARKER_SIZE, header, FIELDS_SIZE);
	crc = tkp_crc(bytes, CRC_OFFSET);
	memcpy(bytes + CRC_OFFSET, &crc, sizeof crc);
}

enum tkp_header_verdict tkp_header_decode(const uint8_t bytes[TKP_HEADER_SIZE],
					  struct tkp_chunk_header *header)
{
	uint32_t crc;

	if (memcmp(bytes, TKP_MARKER, TKP_MARKER_SIZE) != 0)
		return TKP_HEADER_ABSENT;
	memcpy(header, bytes + TKP_MARKER_SIZE, FIELDS_SIZE);
	memcpy(&crc, bytes + CRC_OFFSET, sizeof crc);
	if (crc != tkp_crc(bytes, CRC_OFFSET) || header->version == 0)
		return TKP_HEADER_DAMAGED;
	if (header->version > TKP_FORMAT_VERSION)
		return TKP_HEADER_NEWER;
	for (int section = 0; section < TKP_SECTIONS; section++) {
		if (header->stored[section] > TKP_STORED_MAX ||
		    header->inflated[section] > TKP_INFLATED_MAX)
			return TKP_HEADER_OVERSIZED;
	}
	return header->first_ns <= header->last_ns ? TKP_HEADER_GOOD : TKP_HEADER_DAMAGED;
}
