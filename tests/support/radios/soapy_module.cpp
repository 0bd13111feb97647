// A SoapySDR module, "driver=standin,port=N". It passes each call to the SoapyRadio in soapy.py.
//
// A call is a line of words on loopback TCP, and so is its reply. A reply that starts with "!" is
// thrown. The reply to readStream is followed by the samples, one receiver after another.
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>
#include <arpa/inet.h>
#include <complex>
#include <sstream>
#include <stdexcept>
#include <unistd.h>

namespace {

using SoapySDR::Kwargs;
using SoapySDR::Range;
using SoapySDR::RangeList;
using SoapySDR::Stream;
using std::string;

class StandIn : public SoapySDR::Device {
    int link;
    size_t streamed = 0;

    void receive(void *data, size_t size) const {
        if (recv(link, data, size, MSG_WAITALL) != ssize_t(size))
            throw std::runtime_error("the device is gone");
    }

    template <typename... Words> std::istringstream call(const Words &...words) const {
        std::ostringstream line;
        line.precision(17);
        ((line << words << ' '), ...) << '\n';
        send(link, line.str().data(), line.str().size(), MSG_NOSIGNAL);
        string reply;
        for (char next; receive(&next, 1), next != '\n';) reply += next;
        if (reply[0] == '!') throw std::runtime_error(reply.substr(1));
        return std::istringstream(reply);
    }

    template <typename Value, typename... Words> std::vector<Value> all(const Words &...words) const {
        auto reply = call(words...);
        std::vector<Value> values;
        for (Value value; reply >> value;) values.push_back(value);
        return values;
    }

    template <typename Value, typename... Words> Value one(const Words &...words) const {
        return all<Value>(words...).at(0);
    }

    RangeList ranges(const string &quantity) const {
        auto ends = all<double>("ranges", quantity);
        RangeList list;
        for (size_t n = 0; n < ends.size(); n += 2) list.emplace_back(ends[n], ends[n + 1]);
        return list;
    }

public:
    explicit StandIn(int port) : link(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
        sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
        if (connect(link, reinterpret_cast<sockaddr *>(&address), sizeof address)) {
            close(link);
            throw std::runtime_error("no stand-in is plugged in");
        }
    }
    ~StandIn() override { close(link); }

    string getDriverKey() const override { return one<string>("module"); }
    string getHardwareKey() const override { return one<string>("hardware"); }
    size_t getNumChannels(int direction) const override {
        return direction == SOAPY_SDR_RX ? one<size_t>("get", "receivers", 0) : 0;
    }
    void writeSetting(const string &key, const string &value) override { call("option", key, value); }
    SoapySDR::ArgInfoList getSettingInfo() const override {
        SoapySDR::ArgInfoList list;
        for (const auto &key : all<string>("options")) list.emplace_back().key = key;
        return list;
    }
    bool hasHardwareTime(const string &) const override { return one<int>("get", "has_clock", 0); }
    long long getHardwareTime(const string &) const override { return one<long long>("time"); }

    std::vector<string> listAntennas(int, size_t) const override { return all<string>("inputs"); }
    void setAntenna(int, size_t rx, const string &name) override { call("input", rx, name); }

    RangeList getSampleRateRange(int, size_t) const override { return ranges("rate"); }
    void setSampleRate(int, size_t rx, double hz) override { call("set", "rate", rx, hz); }
    double getSampleRate(int, size_t rx) const override { return one<double>("get", "rate", rx); }

    RangeList getBandwidthRange(int, size_t) const override { return ranges("bandwidth"); }
    void setBandwidth(int, size_t rx, double hz) override { call("set", "bandwidth", rx, hz); }

    bool hasFrequencyCorrection(int, size_t) const override { return !ranges("ppm").empty(); }
    void setFrequencyCorrection(int, size_t rx, double ppm) override { call("set", "ppm", rx, ppm); }

    // The library itself hands each part of the frequency what the last one left, and adds them up.
    static string quantity(const string &part) { return part == "RF" ? "center" : "ppm"; }
    std::vector<string> listFrequencies(int, size_t) const override { return all<string>("parts"); }
    RangeList getFrequencyRange(int, size_t) const override { return ranges("center"); }
    void setFrequency(int, size_t rx, const string &part, double value, const Kwargs &) override {
        call("set", quantity(part), rx, value);
    }
    double getFrequency(int, size_t rx, const string &part) const override {
        return one<double>("get", quantity(part), rx);
    }
    double getFrequency(int direction, size_t rx) const override {
        return one<int>("sums_parts") ? Device::getFrequency(direction, rx) : getFrequency(direction, rx, "RF");
    }
    std::vector<string> listSensors(int, size_t) const override { return {"lo_locked"}; }
    string readSensor(int, size_t rx, const string &) const override { return one<string>("locked", rx); }

    // The library spreads a total gain over the stages, unless the radio does, and adds them up.
    void setGain(int direction, size_t rx, double db) override {
        if (!one<int>("spread", rx, db)) Device::setGain(direction, rx, db);
    }
    bool hasGainMode(int, size_t) const override { return true; }
    void setGainMode(int, size_t rx, bool automatic) override { call("set", "agc", rx, automatic); }
    std::vector<string> listGains(int, size_t) const override { return all<string>("stages"); }
    Range getGainRange(int, size_t, const string &stage) const override { return ranges(stage).at(0); }
    void setGain(int, size_t rx, const string &stage, double db) override { call("set", stage, rx, db); }
    double getGain(int, size_t rx, const string &stage) const override { return one<double>("get", stage, rx); }

    Stream *setupStream(int, const string &format, const std::vector<size_t> &receivers, const Kwargs &) override {
        call("setup", format, streamed = receivers.size());
        return reinterpret_cast<Stream *>(this);
    }
    size_t getStreamMTU(Stream *) const override { return one<size_t>("get", "mtu", 0); }
    int activateStream(Stream *, int flags, long long timeNs, size_t) override {
        return one<int>("activate", flags, timeNs);
    }
    int deactivateStream(Stream *, int, long long) override { return one<int>("deactivate"); }
    void closeStream(Stream *) override { call("close"); }

    int readStream(Stream *, void *const *buffers, size_t most, int &flags, long long &timeNs, long timeoutUs) override {
        int count;
        call("read", most, timeoutUs) >> count >> flags >> timeNs;
        for (size_t rx = 0; count > 0 && rx < streamed; rx++)
            receive(buffers[rx], count * sizeof(std::complex<float>));
        return count;
    }
};

SoapySDR::KwargsList find(const Kwargs &arguments) { return {arguments}; }
SoapySDR::Device *make(const Kwargs &arguments) { return new StandIn(std::stoi(arguments.at("port"))); }

const SoapySDR::Registry registration("standin", find, make, SOAPY_SDR_ABI_VERSION);

} // namespace
