import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The same heap as blocks.c. Each line of input names a file to dump it to. */
public class Blocks {
    static class Node {
        Node left, right;
        long key;
    }

    static Node root;

    static Node tree(long count) {
        if (count == 0)
            return null;
        Node node = new Node();
        node.left = tree((count - 1) / 2);
        node.right = tree(count / 2);
        return node;
    }

    static Node list(long count) {
        Node head = null;
        for (long i = 0; i < count; i++) {
            Node node = new Node();
            node.left = head;
            head = node;
        }
        return head;
    }

    static Node shuffled(long count) {
        List<Node> nodes = Stream.generate(Node::new).limit(count).collect(Collectors.toList());
        Collections.shuffle(nodes, new Random(1));
        for (int i = 1; i < count; i++)
            nodes.get(i - 1).left = nodes.get(i);
        return nodes.get(0);
    }

    public static void main(String[] arguments) throws Exception {
        long count = Long.parseLong(arguments[1]);
        root = switch (arguments[0]) {
            case "tree" -> tree(count);
            case "list" -> list(count);
            default -> shuffled(count);
        };
        HotSpotDiagnosticMXBean dumper =
            ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        System.gc();
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String file; (file = input.readLine()) != null;) {
            dumper.dumpHeap(file, false); // without a collection first, which is its faster way
            System.out.println("done");
        }
    }
}
