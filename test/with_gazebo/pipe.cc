// Gazebo's transport on standard input and output, since it has no binding for our Python.
// Arguments are pairs of a topic and a type. A frame is the pair's index, a length and a message.
// A frame that comes in is published, unless kListen or kAdvertise is added to its index.
#include <cstdint>
#include <cstdio>
#include <gz/transport/Node.hh>
#include <map>
#include <mutex>

constexpr uint32_t kListen = 1000, kAdvertise = 2000;

int main(int, char **argv) {
  gz::transport::Node node;
  std::map<uint32_t, gz::transport::Node::Publisher> publishers;
  std::mutex output;
  for (uint32_t head[2]; fread(head, sizeof head, 1, stdin);) {
    std::string message(head[1], 0);
    if (fread(message.data(), 1, head[1], stdin) != head[1]) break;
    const uint32_t index = head[0] % kListen;
    const std::string topic = argv[1 + 2 * index], type = argv[2 + 2 * index];
    if (head[0] >= kAdvertise) {
      publishers[index] = node.Advertise(topic, type);
    } else if (head[0] >= kListen) {
      node.SubscribeRaw(topic, [index, &output](const char *data, size_t size, const auto &) {
        const uint32_t out[2] = {index, static_cast<uint32_t>(size)};
        const std::lock_guard lock(output);
        fwrite(out, sizeof out, 1, stdout), fwrite(data, 1, size, stdout), fflush(stdout);
      }, type);
    } else {
      publishers[index].PublishRaw(message, type);
    }
  }
  _Exit(0);
}
