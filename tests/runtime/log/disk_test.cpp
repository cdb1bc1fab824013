#include <set>
#include <thread>

#include "tests/runtime/log/support.hpp"

namespace understudy {
namespace {

using Names = std::vector<std::string>;

class EitherDisk : public testing::TestWithParam<bool> {
 protected:
  TemporaryDirectory directory;
  FaultyDisk disk{GetParam() ? make_posix_file_system(directory.path() + "/data/broker-1", true)
                             : make_memory_file_system("disk")};
};

INSTANTIATE_TEST_SUITE_P(Disk, EitherDisk, testing::Bool(),
                         [](const auto& kind) { return kind.param ? "real" : "memory"; });

TEST_P(EitherDisk, ReadsBackWhatWasGathered) {
  const std::vector<ByteSpan> parts(3000, as_bytes("ab"));
  disk.append("file", 0, parts);
  append_text(disk, "file", "end");
  EXPECT_EQ(disk.size("file"), 6003U);
  EXPECT_EQ(disk.read("file", 5997, 100).text(), "babend");
  EXPECT_TRUE(disk.read("file", 7000, 100).empty());
}

TEST_P(EitherDisk, ListsOneLevelInOrder) {
  EXPECT_TRUE(disk.list("").empty());
  EXPECT_TRUE(disk.make_directory("b"));
  EXPECT_FALSE(disk.make_directory("b"));
  for (const auto* path : {"b/inner", "b.x", "a"}) append_text(disk, path, "x");
  EXPECT_EQ(disk.list(""), (Names{"a", "b", "b.x"}));
  EXPECT_EQ(disk.list("b"), Names{"inner"});
  EXPECT_TRUE(disk.list("absent").empty());
  EXPECT_FALSE(disk.size("b"));
}

TEST_P(EitherDisk, ANameThatIsReusedMeansTheNewFile) {
  disk.make_directory("d");
  append_text(disk, "d/file", "old");
  append_text(disk, "d/draft", "new");
  disk.rename("d/draft", "d/file");
  EXPECT_EQ(read_text(disk, "d/file"), "new");
  disk.rename("d", "e");
  EXPECT_THROW(std::ignore = disk.read("d/file", 0, 1), IoError);
  EXPECT_EQ(read_text(disk, "e/file"), "new");
  disk.remove("e");
  disk.remove("e");
  disk.make_directory("e");
  append_text(disk, "e/file", "x");
  EXPECT_EQ(all_files(disk), (std::map<std::string, std::string>{{"e/file", "x"}}));
}

TEST_P(EitherDisk, AnErrorNamesTheFile) {
  try {
    append_text(disk, "absent/file", "x");
    FAIL();
  } catch (const IoError& error) {
    EXPECT_TRUE(mentions(error.what(), disk.display("absent"))) << error.what();
  }
}

TEST_P(EitherDisk, JobsMayRunAtOnceOnMoreFilesThanStayOpen) {
  constexpr int files_each = 150;
  const auto job = [this](const std::string& prefix) {
    for (int index = 0; index < 2 * files_each; ++index)
      append_text(disk, prefix + std::to_string(index % files_each), prefix);
  };
  std::thread other(job, "a");
  job("b");
  other.join();
  const auto files = all_files(disk);
  EXPECT_EQ(files.size(), 2U * files_each);
  for (const auto& [path, content] : files) EXPECT_EQ(content, std::string(2, path.front()));
}

TEST_P(EitherDisk, APowerCutKeepsWhatWasSyncedAndSpoilsTheRestInEveryWay) {
  Random random(1);
  std::set<std::string> outcomes;
  for (int round = 0; round < 40; ++round) {
    disk.wipe();
    append_text(disk, "file", "synced");
    disk.sync("file");
    disk.sync_directory("");
    append_text(disk, "file", "unsynced");
    append_text(disk, "unnamed", "x");
    disk.sync("unnamed");
    disk.power_cut(random);

    const auto text = read_text(disk, "file");
    ASSERT_TRUE(text.starts_with("synced"));
    const bool is_prefix = std::string("syncedunsynced").starts_with(text);
    outcomes.insert(!is_prefix ? "garbled" : text.size() == 6 ? "dropped" : text.size() == 14 ? "kept" : "torn");
    if (!disk.size("unnamed")) outcomes.insert("name lost");
    const auto survivors = all_files(disk);
    disk.power_cut(random);
    EXPECT_EQ(all_files(disk), survivors);
  }
  EXPECT_EQ(outcomes, (std::set<std::string>{"dropped", "garbled", "kept", "name lost", "torn"}));
}

TEST_P(EitherDisk, ADeadDiskRefusesEveryCallUntilRevived) {
  disk.die_after(1);
  append_text(disk, "file", "first");
  EXPECT_THROW(append_text(disk, "file", "second"), NodeDied);
  EXPECT_THROW(disk.remove("file"), NodeDied);
  EXPECT_THROW(std::ignore = disk.size("file"), NodeDied);
  disk.revive();
  const auto text = read_text(disk, "file");
  EXPECT_TRUE(text.starts_with("first") && std::string("firstsecond").starts_with(text));
}

TEST(RealDisk, MakesItsDirectoryOnlyWhenWritten) {
  const TemporaryDirectory directory;
  const auto outer = make_posix_file_system(directory.path(), true);
  const auto inner = make_posix_file_system(directory.path() + "/node", true);
  EXPECT_TRUE(inner->list("").empty());
  EXPECT_TRUE(outer->list("").empty());
  append_text(*inner, "file", "x");
  EXPECT_EQ(outer->list("node"), Names{"file"});
}

}  // namespace
}  // namespace understudy
