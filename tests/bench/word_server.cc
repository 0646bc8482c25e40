// A C++ program to profile: answers each line on a loopback connection with its commonest word.
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <thread>

#include <arpa/inet.h>
#include <unistd.h>

namespace words
{

static std::string commonest(const std::string &line)
{
	static const std::regex word("[a-z]+");
	std::map<std::string, int> counts{ { "", 0 } };

	for (std::sregex_iterator at(line.begin(), line.end(), word), end; at != end; ++at)
		counts[at->str()]++;
	return std::max_element(counts.begin(), counts.end(),
				[](const auto &a, const auto &b) { return a.second < b.second; })
		->first;
}

static void serve(int fd)
{
	std::string pending;
	char block[4096];

	for (ssize_t size; (size = read(fd, block, sizeof block)) > 0;) {
		std::string answers;

		pending.append(block, static_cast<size_t>(size));
		for (size_t end; (end = pending.find('\n')) != std::string::npos;
		     pending.erase(0, end + 1))
			answers += commonest(pending.substr(0, end)) + "\n";
		if (write(fd, answers.data(), answers.size()) < 0)
			break;
	}
	close(fd);
}

} // namespace words

int main(int argc, char **argv)
{
	const int listener = socket(AF_INET, SOCK_STREAM, 0);
	sockaddr_in address{};

	address.sin_family = AF_INET;
	address.sin_port =
		htons(static_cast<uint16_t>(argc > 1 ? strtoul(argv[1], nullptr, 10) : 0));
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (bind(listener, reinterpret_cast<sockaddr *>(&address), sizeof address) != 0 ||
	    listen(listener, 8) != 0)
		return 1;
	for (int fd; (fd = accept(listener, nullptr, nullptr)) >= 0;)
		std::thread(words::serve, fd).detach();
}
